package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.gang.Body;
import io.sparkcollectives.internal.gang.Gang;
import io.sparkcollectives.internal.gang.RankInput;
import io.sparkcollectives.internal.gang.Request;
import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Iterators;
import io.sparkcollectives.mc2.internal.pipeline.Operands;
import java.io.Serializable;
import java.util.Iterator;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/**
 * {@code y = x · W[group] + bias[group]} on a DataFrame: what both operators' builders hold and do.
 */
public record FrameOperator(
    Dataset<Row> weights,
    @Nullable Dataset<Row> biases,
    Request request,
    String groupCol,
    String inputCol,
    String outputCol,
    @Nullable ElementType type)
    implements Serializable {
  public static FrameOperator of(Dataset<Row> weights) {
    return new FrameOperator(
        Checks.present(weights, "weights"), null, Request.DEFAULT, "group", "x", "y", null);
  }

  public FrameOperator withBiases(Dataset<Row> given) {
    return new FrameOperator(
        weights, Checks.present(given, "biases"), request, groupCol, inputCol, outputCol, type);
  }

  public FrameOperator withRequest(Request given) {
    return new FrameOperator(weights, biases, given, groupCol, inputCol, outputCol, type);
  }

  public FrameOperator withGroupCol(String name) {
    return new FrameOperator(
        weights, biases, request, Checks.present(name, "groupCol"), inputCol, outputCol, type);
  }

  public FrameOperator withInputCol(String name) {
    return new FrameOperator(
        weights, biases, request, groupCol, Checks.present(name, "inputCol"), outputCol, type);
  }

  public FrameOperator withOutputCol(String name) {
    require(!Checks.present(name, "outputCol").isEmpty(), "outputCol is empty; expected a name.");
    return new FrameOperator(weights, biases, request, groupCol, inputCol, name, type);
  }

  public FrameOperator withType(ElementType given) {
    return new FrameOperator(
        weights,
        biases,
        request,
        groupCol,
        inputCol,
        outputCol,
        Operands.checkFloating(given, "elementType"));
  }

  public Dataset<Row> grouped(Dataset<Row> rows) {
    return transform("Mc2.groupedMatMul", rows, GroupedLayout::new);
  }

  /** The request's ranks are a multiple of tp. */
  public Dataset<Row> onMesh(Dataset<Row> rows, int tp, int shardType) {
    return transform(
        "Mc2.batchMatMulReduceScatterAllToAll",
        rows,
        (groups, ranks) -> new ExpertLayout(groups, ranks / tp, tp, shardType));
  }

  private Dataset<Row> transform(String label, Dataset<Row> rows, Layout.Factory layouts) {
    InputRows input =
        InputRows.of(rows, outputCol).with("groupCol", groupCol).with("inputCol", inputCol);
    RowReader reader =
        new RowReader(
            new GroupColumn(groupCol, input.typeOf(0)),
            input.ordinals().get(0),
            VectorColumn.of(inputCol, input.typeOf(1)),
            input.ordinals().get(1));
    Parameters matrices = Parameters.weights(weights);
    Parameters vectors = biases == null ? null : Parameters.biases(biases);
    ElementType precision =
        Operands.precision(type, matrices.reader().values().type(), reader.inputColumn().type());

    RDD<byte[]> chunks = input.chunks();
    Gang gang = request.gang(label, rows.sparkSession(), chunks);
    Groups groups = Groups.of(matrices, vectors);
    Plan plan = new Plan(groups, layouts.create(groups, gang.size()), gang.size(), precision);

    JavaRDD<Iterator<byte[]>> both =
        gang.placement()
            .addressed(Shard.address(matrices, vectors, plan))
            .toJavaRDD()
            .zipPartitions(gang.placement().inOrder(chunks).toJavaRDD(), RankInput::both);
    return input.result(gang, both.rdd(), body(plan, reader, input.fields()), precision);
  }

  /** A rank's two items are the chunks of its shard and the chunks of its rows. */
  private static Body<Iterator<byte[]>, InternalRow> body(Plan plan, RowReader reader, int fields) {
    return (comm, items) -> {
      Iterator<Iterator<byte[]>> both = items.iterator();
      Layout.Multiplier multiplier =
          plan.layout().prepare(comm, new Shard(both.next(), plan, comm.rank()), plan.type());

      Iterator<RowReader.Pending> rows =
          Iterators.map(
              RowChunks.unpack(both.next(), fields), row -> reader.read(row, plan.groups()));
      return Iterators.flatMap(
          Iterators.from(new Batches(comm, plan, multiplier, rows)), batch -> batch);
    };
  }
}
