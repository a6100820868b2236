package io.sparkcollectives.internal.python;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static com.google.common.collect.Iterators.transform;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.gang.RankInput;
import io.sparkcollectives.internal.spark.KeyedRows;
import io.sparkcollectives.internal.spark.plan.Extension.Arguments;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.spi.Rank;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.UserDefinedType;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;

/**
 * The two plan nodes around Spark's own {@code mapInArrow}. The input node only marks where the
 * rows enter. The output node runs the gang: it places the rows, and each rank pulls its share
 * through a Python worker.
 *
 * <p>The first row that a worker gets is a header, whose last column says how to reach its rank. So
 * the socket's secret is in no plan or property, and ranks that share a task are told apart.
 */
final class PythonGang {
  /** Hands a rank's server to {@link #withHeader}, which Spark calls on the rank's own thread. */
  private static final ThreadLocal<WorkerServer> STARTING_SERVER = new ThreadLocal<>();

  private PythonGang() {}

  /** The node below mapInArrow. It numbers the columns, because mapInArrow fails on some names. */
  static Dataset<Row> input(Arguments given) {
    Dataset<Row> rows = given.table("df");
    GangRequest request = given.request();
    PlanOperator.refuseStream(rows, given.text("label").orElseThrow());
    List<?> keys = given.get("by", List.class, "an array of names").orElse(List.of());
    if (!keys.isEmpty()) {
      rows = Placement.byKey(rows, keys.stream().map(String::valueOf).toList(), request.ranks());
    }
    request.check(rows.sparkSession());

    StructType numbered = new StructType();
    for (StructField field : rows.schema().fields()) {
      DataType type = field.dataType();
      type = type instanceof UserDefinedType<?> udt ? udt.sqlType() : type;
      numbered = numbered.add("_" + numbered.size(), type);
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
                    .mapPartitions(each -> withHeader(each, fields, zone, spills)))
            .mapPartitions(each -> singletonIterator(each))
            .rdd();
  }

  private static Iterator<InternalRow> withHeader(
      Iterator<InternalRow> rows, int fields, String zone, boolean spills) {
    WorkerServer.WorkerHeader header = requireNonNull(STARTING_SERVER.get()).header(zone, spills);
    InternalRow first = new GenericInternalRow(fields + 1);
    first.update(fields, UTF8String.fromString(PythonFunctions.json(header)));
    JoinedRow joined = new JoinedRow().withRight(new GenericInternalRow(1));
    // An error of the input must reach the gang before the worker's, which only follows from it.
    return concat(singletonIterator(first), transform(RankInput.watched(rows), joined::withLeft));
  }

  /** The node above mapInArrow. With {@code log}, the id of a run's log, its gang is eager. */
  static Dataset<Row> output(Arguments given) {
    Dataset<Row> mapped = given.table("df");
    String call = given.text("label").orElseThrow();
    GangRequest request = given.request();
    Optional<String> logId = given.text("log");
    StructType schema = mapped.schema();
    boolean keyed = KeyedRows.isKeyed(mapped);
    return new PlanOperator(
            call,
            "Python",
            input -> {
              GangJob<InternalRow> job = input.gang(call, request);
              if (logId.isEmpty()) {
                return job.place(throughWorkers(input, keyed)).lazy(PythonGang::serve, schema);
              }
              PythonRunLog log = PythonRunLog.of(logId.get());
              job.loggingTo(log::add);
              try {
                var result =
                    job.place(throughWorkers(input, keyed)).finish(PythonGang::serve, schema);
                log.atClose(result.removeFiles());
                return result.rows();
              } catch (CollectiveException e) {
                log.failure = e;
                throw e;
              }
            })
        .enclosing(mapped);
  }

  private static Iterator<InternalRow> serve(
      Communicator comm, Iterable<Iterator<InternalRow>> items) throws IOException {
    WorkerServer server = new WorkerServer(comm);
    Rank.of(comm).atEnd(server::close);
    STARTING_SERVER.set(server);
    try {
      Iterator<InternalRow> rows = items.iterator().next();
      return Generator.iterator(() -> next(rows, server));
    } finally {
      STARTING_SERVER.remove();
    }
  }

  private static @Nullable InternalRow next(Iterator<InternalRow> rows, WorkerServer server)
      throws Exception {
    try {
      return rows.hasNext() ? rows.next() : null;
    } catch (Exception e) {
      // The gang keeps its first failure, so an earlier report of the worker or the input wins.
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
