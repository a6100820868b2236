package io.sparkcollectives.internal.python;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static com.google.common.collect.Iterators.transform;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.gang.RankInput;
import io.sparkcollectives.internal.spark.KeyedRows;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.spi.Rank;
import java.io.IOException;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.UserDefinedType;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;

/**
 * The two plan nodes around Spark's own {@code mapInArrow}. The one above is the gang, which
 * encloses the rest: it places the rows, and the Python worker runs as a rank reads its input.
 *
 * <p>A worker learns of its rank from its first row, in which only a last, added column has a
 * value. So the secret is in no plan and no property, and ranks that share a task are told apart.
 */
final class PythonGang {

  /** Set while a rank's thread makes the iterators of its stage. */
  private static final ThreadLocal<WorkerServer> STARTING = new ThreadLocal<>();

  private static final ObjectMapper JSON = new ObjectMapper();

  private PythonGang() {}

  /** The columns are numbered, because mapInArrow fails on some names. */
  static Dataset<Row> input(Dataset<Row> rows, String call, GangRequest request) {
    PlanOperator.refuseStream(rows, call);
    request.check(rows.sparkSession());

    StructType numbered = new StructType();
    for (StructField field : rows.schema().fields()) {
      numbered =
          numbered.add(
              "_" + numbered.size(),
              field.dataType() instanceof UserDefinedType<?> own
                  ? own.sqlType()
                  : field.dataType());
    }
    return new PlanOperator(
            "Collectives.place",
            request.describe(),
            input -> {
              throw new IllegalArgumentException("These rows are only for a Python gang.");
            })
        .table(rows, numbered.add("rank", DataTypes.StringType), false);
  }

  /**
   * Gives each rank its worker's output as one item, so that ranks that share a task do not wait
   * for each other's workers.
   */
  private static Placement<InternalRow, Iterator<InternalRow>> throughWorkers(
      PlanOperator.Input input, boolean keyed) {
    SparkSession session = input.session();
    int fields = input.schema().size();
    String zone = session.conf().get("spark.sql.session.timeZone");
    boolean spills =
        !session.sparkContext().getConf().getBoolean("spark.io.encryption.enabled", false);
    return (rows, ranks) ->
        input
            .enclosed()
            .apply(
                ranks
                    .dealt(rows, input.schema(), keyed)
                    .toJavaRDD()
                    .mapPartitions(
                        each -> introduced(each, fields, Map.of("zone", zone, "spills", spills))))
            .mapPartitions(each -> singletonIterator(each))
            .rdd();
  }

  private static Iterator<InternalRow> introduced(
      Iterator<InternalRow> rows, int fields, Map<String, Object> session) throws IOException {
    Map<String, Object> all = new HashMap<>(session);
    all.putAll(requireNonNull(STARTING.get()).endpoint());
    InternalRow first = new GenericInternalRow(fields + 1);
    first.update(fields, UTF8String.fromString(JSON.writeValueAsString(all)));
    JoinedRow joined = new JoinedRow().withRight(new GenericInternalRow(1));
    // An error of the input must reach the gang before the worker's, which only follows from it.
    return concat(singletonIterator(first), transform(RankInput.watched(rows), joined::withLeft));
  }

  /** A follower makes it an eager call, whose output is rank 0's value. */
  static Dataset<Row> output(
      Dataset<Row> mapped, String call, GangRequest request, Optional<String> follower) {
    StructType schema = mapped.schema();
    boolean keyed = KeyedRows.isKeyed(mapped);
    return new PlanOperator(
            call,
            "Python",
            input -> {
              GangJob<InternalRow> job = input.gang(call, request);
              if (follower.isEmpty()) {
                return job.place(throughWorkers(input, keyed)).lazy(PythonGang::serve, schema);
              }
              Follower log = Follower.of(follower.get());
              GangJob.Finished result =
                  job.loggingTo(log::logged)
                      .place(throughWorkers(input, keyed))
                      .finish(PythonGang::serve, schema);
              log.atClose(result.removeFiles());
              return result.rows();
            })
        .enclosing(mapped);
  }

  private static Iterator<InternalRow> serve(
      Communicator comm, Iterable<Iterator<InternalRow>> items) throws IOException {
    WorkerServer server = new WorkerServer(comm);
    Rank.of(comm).atEnd(server::close);
    STARTING.set(server);
    try {
      Iterator<InternalRow> rows = items.iterator().next();
      return Generator.iterator(() -> next(rows, server));
    } finally {
      STARTING.remove();
    }
  }

  private static @Nullable InternalRow next(Iterator<InternalRow> rows, WorkerServer server)
      throws Exception {
    try {
      return rows.hasNext() ? rows.next() : null;
    } catch (Exception e) {
      // Where the worker or the input has reported its own error, that stands.
      String message = String.valueOf(e.getMessage());
      if (e.getClass().getSimpleName().equals("PythonException")) {
        throw server.raised(message.strip());
      } else if (message.contains("worker exited unexpectedly") || server.hasLostWorker()) {
        throw server.died();
      }
      throw e;
    }
  }
}
