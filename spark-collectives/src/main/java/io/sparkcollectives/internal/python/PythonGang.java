package io.sparkcollectives.internal.python;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.internal.gang.RankInput;
import io.sparkcollectives.internal.gang.SparkGang;
import io.sparkcollectives.internal.placement.RowPlacement;
import io.sparkcollectives.internal.spark.Lineage;
import io.sparkcollectives.internal.spark.plan.KeyedRows;
import io.sparkcollectives.spi.Iterators;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.spark.GangFunction;
import io.sparkcollectives.spi.spark.GangRequest;
import io.sparkcollectives.spi.spark.PlanNodes;
import io.sparkcollectives.spi.spark.PlanOperator;
import io.sparkcollectives.spi.spark.RowChunks;
import java.io.IOException;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.WeakHashMap;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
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
 * The two plan nodes around Spark's own {@code mapInArrow}. The one below brings the rows to their
 * ranks. The one above is the gang, so the Python worker runs as a rank reads its input.
 *
 * <p>A worker learns of its rank from its first row, in which only a last, added column has a
 * value. So the secret is in no plan and no property, and ranks that share a task are told apart.
 */
final class PythonGang {
  /** From the rows that the lower node gives in one query, to their gang. */
  private static final Map<RDD<?>, SparkGang> GANGS =
      Collections.synchronizedMap(new WeakHashMap<>());

  /** Set while a rank's thread makes the iterators of its stage. */
  private static final ThreadLocal<WorkerServer> STARTING = new ThreadLocal<>();

  private static final ObjectMapper JSON = new ObjectMapper();

  private PythonGang() {}

  /** The columns are numbered, because mapInArrow fails on some names. */
  static Dataset<Row> input(Dataset<Row> rows, String call, GangRequest request) {
    PlanNodes.refuseStream(rows, call);
    request.check(rows.sparkSession());
    boolean keyed = KeyedRows.isKeyed(rows);
    StructType numbered = new StructType();
    for (StructField field : rows.schema().fields()) {
      numbered =
          numbered.add(
              "_" + numbered.size(),
              field.dataType() instanceof UserDefinedType<?> own
                  ? own.sqlType()
                  : field.dataType());
    }
    return PlanNodes.table(
        rows,
        numbered.add("rank", DataTypes.StringType),
        false,
        new PlanOperator(
            "Collectives.place", request.describe(), input -> placed(input, call, keyed, request)));
  }

  private static JavaRDD<InternalRow> placed(
      PlanOperator.Input input, String call, boolean keyed, GangRequest request) {
    SparkSession session = input.session();
    SparkGang gang = SparkGang.of(request, call, session, input.rows().rdd());
    int fields = input.schema().size();
    String zone = session.conf().get("spark.sql.session.timeZone");
    boolean spills =
        !session.sparkContext().getConf().getBoolean("spark.io.encryption.enabled", false);
    JavaRDD<InternalRow> placed =
        RowPlacement.rows(input.rows(), input.schema(), keyed, gang.placement())
            .mapPartitions(
                rows -> introduced(rows, fields, Map.of("zone", zone, "spills", spills)));
    GANGS.put(placed.rdd(), gang);
    return placed;
  }

  private static Iterator<InternalRow> introduced(
      Iterator<InternalRow> rows, int fields, Map<String, Object> session) throws IOException {
    Map<String, Object> all = new HashMap<>(session);
    all.putAll(requireNonNull(STARTING.get(), "These rows are only for a Python gang.").endpoint());
    InternalRow first = new GenericInternalRow(fields + 1);
    first.update(fields, UTF8String.fromString(JSON.writeValueAsString(all)));
    JoinedRow joined = new JoinedRow().withRight(new GenericInternalRow(1));
    // An error of the input must reach the gang before the worker's, which only follows from it.
    return Iterators.concat(
        Iterators.of(first), Iterators.map(RankInput.watched(rows), joined::withLeft));
  }

  /** A follower makes it an eager call, whose output is rank 0's value. */
  static Dataset<Row> output(Dataset<Row> mapped, String call, Optional<String> follower) {
    StructType schema = mapped.schema();
    return PlanNodes.table(
        mapped,
        schema,
        false,
        PlanOperator.ofChunks(
            call,
            "Python",
            schema,
            input -> {
              SparkGang gang =
                  Lineage.stageOf(input.rows().rdd()).stream()
                      .map(GANGS::get)
                      .filter(Objects::nonNull)
                      .findFirst()
                      .orElseThrow();
              follower.ifPresent(id -> Follower.of(id).follow(gang));
              // As one item, so that ranks that share a task do not wait for each other's workers
              // to read.
              RDD<Iterator<InternalRow>> rows =
                  input.rows().mapPartitions(each -> Iterators.of(each)).rdd();
              GangFunction<Iterator<InternalRow>, byte[]> body =
                  input.metrics().counting(serving(schema));
              return follower.isPresent()
                  ? gang.launchValue(rows, body)
                  : gang.launch(rows, body, schema);
            }));
  }

  private static GangFunction<Iterator<InternalRow>, byte[]> serving(StructType schema) {
    return (comm, items) -> {
      WorkerServer server = new WorkerServer(comm);
      Rank.of(comm).atEnd(server::close);
      Iterator<byte[]> chunks;
      STARTING.set(server);
      try {
        chunks = RowChunks.pack(items.iterator().next(), schema);
      } finally {
        STARTING.remove();
      }
      return Iterators.from(() -> next(chunks, server));
    };
  }

  private static byte @Nullable [] next(Iterator<byte[]> chunks, WorkerServer server)
      throws Exception {
    try {
      return chunks.hasNext() ? chunks.next() : null;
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
