package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.spi.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.spi.Checks;
import io.sparkcollectives.spi.Iterators;
import io.sparkcollectives.spi.spark.Gang;
import io.sparkcollectives.spi.spark.GangFunction;
import io.sparkcollectives.spi.spark.GangRequest;
import io.sparkcollectives.spi.spark.RowChunks;
import io.sparkcollectives.spi.spark.VectorColumn;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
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
    GangRequest request,
    String groupCol,
    String inputCol,
    String outputCol,
    @Nullable ElementType type)
    implements Serializable {
  public static FrameOperator of(Dataset<Row> weights) {
    return new FrameOperator(
        Checks.present(weights, "weights"), null, GangRequest.DEFAULT, "group", "x", "y", null);
  }

  public FrameOperator withBiases(Dataset<Row> given) {
    return new FrameOperator(
        weights, Checks.present(given, "biases"), request, groupCol, inputCol, outputCol, type);
  }

  public FrameOperator withRequest(GangRequest given) {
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
    GroupColumn keys = new GroupColumn(groupCol, input.typeOf(0));
    VectorColumn xs = VectorColumn.of(inputCol, input.typeOf(1));
    Parameters matrices = Parameters.weights(weights);
    Parameters vectors = biases == null ? null : Parameters.biases(biases);
    ElementType precision = Operands.precision(type, matrices.reader().values().type(), xs.type());
    Groups groups = Groups.of(matrices, vectors);
    var unused =
        layouts.create(groups, Math.max(1, request.ranks())); // It checks the groups' sizes.
    return input.result(
        label,
        request,
        precision,
        Arrays.stream(groups.ns()).max().orElseThrow(),
        query -> {
          Gang gang = query.gang();
          int[] read = query.input().read();
          ShardingSpec sharding =
              new ShardingSpec(groups, layouts.create(groups, gang.size()), gang.size(), precision);
          RDD<byte[]> shards = gang.addressed(Shard.address(matrices, vectors, sharding));
          return query.launch(
              gang.zip(List.of(shards, query.chunks())),
              body(sharding, new RowReader(keys, read[0], xs, read[1]), query.fields()));
        });
  }

  /** A rank's two items are the chunks of its shard and the chunks of its rows. */
  private static GangFunction<Iterator<byte[]>, InternalRow> body(
      ShardingSpec sharding, RowReader reader, int fields) {
    return (comm, items) -> {
      Iterator<Iterator<byte[]>> both = items.iterator();
      Layout.Multiplier multiplier =
          sharding.layout().prepare(comm, new Shard(both.next(), sharding, comm), sharding.type());

      Iterator<RowReader.Pending> rows =
          Iterators.map(
              RowChunks.unpack(both.next(), fields), row -> reader.read(row, sharding.groups()));
      return Iterators.flatMap(
          Iterators.from(new Batches(comm, sharding, multiplier, rows)), batch -> batch);
    };
  }
}
