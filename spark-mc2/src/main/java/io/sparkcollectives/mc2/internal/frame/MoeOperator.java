package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.mc2.internal.checkpoint.MoeBlock;
import io.sparkcollectives.mc2.internal.checkpoint.TensorReader;
import io.sparkcollectives.mc2.internal.device.Device;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.mc2.internal.tiles.Range;
import io.sparkcollectives.mc2.internal.tiles.TiledMoe;
import io.sparkcollectives.mc2.internal.tiles.TopKGate;
import io.sparkcollectives.spi.Checks;
import io.sparkcollectives.spi.Iterators;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Span;
import io.sparkcollectives.spi.spark.FileAccess;
import io.sparkcollectives.spi.spark.GangRequest;
import io.sparkcollectives.spi.spark.RowChunks;
import io.sparkcollectives.spi.spark.RowVector;
import io.sparkcollectives.spi.spark.VectorColumn;
import java.io.IOException;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.util.SerializableConfiguration;
import org.jspecify.annotations.Nullable;

/**
 * A mixture-of-experts block on a DataFrame. The driver reads headers, and each rank its own
 * slices.
 *
 * @param type null for the default
 */
public record MoeOperator(
    MoeBlock block, int topK, boolean normalize, int tp, @Nullable ElementType type)
    implements Serializable {
  /** The request's ranks are a multiple of tp. */
  public Dataset<Row> transform(
      Dataset<Row> rows, GangRequest request, String inputCol, String outputCol) {
    InputRows input = InputRows.of(rows, outputCol).with("inputCol", inputCol);
    VectorColumn column = VectorColumn.of(inputCol, input.typeOf(0));

    ElementType precision =
        Operands.precision(type, block.experts().get(0).gate().type(), column.type());
    return input.result(
        "Mc2.moe", request, precision, block.hidden(), query -> launch(query, column, precision));
  }

  private JavaRDD<byte[]> launch(RowWiseGang query, VectorColumn column, ElementType precision) {
    int ordinal = query.input().read()[0];
    int fields = query.fields();
    SparkSession spark = query.input().session();
    Broadcast<SerializableConfiguration> conf =
        new JavaSparkContext(spark.sparkContext())
            .broadcast(new SerializableConfiguration(FileAccess.hadoopConf(spark)));
    return query.launch(
        query.chunks(),
        (comm, own) -> {
          Iterator<InternalRow> each = RowChunks.unpack(own.iterator(), fields);
          return apply(
              comm, each, row -> token(column, row, ordinal), precision, conf.value().value());
        });
  }

  private Span token(VectorColumn column, InternalRow row, int ordinal) {
    RowVector x = column.read(row, ordinal);
    if (x.length() != block.hidden()) {
      throw Checks.badArgument(
          "Column '%s' holds a vector of length %d; expected %d, the block's hidden size.",
          column.name(), x.length(), block.hidden());
    }
    return x.dense();
  }

  /** In each round every rank brings a bounded batch, perhaps an empty one. */
  private Iterator<InternalRow> apply(
      Communicator comm,
      Iterator<InternalRow> rows,
      Function<InternalRow, Span> token,
      ElementType precision,
      Configuration conf) {
    TopKGate gate;
    TiledMoe experts;
    try (TensorReader reader = new TensorReader(block.files(), conf)) {
      gate =
          new TopKGate(
              comm, block.readRouter(reader).to(Device.accumulatorOf(precision)), topK, normalize);
      experts = new TiledMoe(comm, tp, precision, block.hidden(), block.experts().size());
      for (int e : experts.ownExperts().toArray()) {
        MoeBlock.Expert expert = block.experts().get(e);
        Range band = Range.share(expert.inner(), tp, comm.rank() % tp);
        experts.add(
            expert.readUp(band.from(), band.to(), reader),
            expert.readDown(band.from(), band.to(), reader));
      }
    } catch (IOException e) {
      // The checkpoint is input, whose errors may pass, though it is read inside the gang.
      throw Rank.of(comm).failToRead(e);
    }
    Iterators.Source<Iterator<InternalRow>> rounds =
        () -> {
          List<InternalRow> batch =
              RowBatch.take(comm, rows, row -> RowBatch.cost(row, block.hidden()));
          List<Span> tokens = batch.stream().map(token).toList();
          List<Span> ys = experts.run(tokens, gate.route(tokens));
          return ys == null
              ? null
              : Iterators.map(
                  IntStream.range(0, batch.size()).iterator(),
                  i -> RowBatch.withResult(batch.get(i), ys.get(i)));
        };
    return Iterators.flatMap(Iterators.from(rounds), round -> round);
  }
}
