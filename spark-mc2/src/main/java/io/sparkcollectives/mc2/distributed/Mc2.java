package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.frame.FrameOperator;
import io.sparkcollectives.mc2.internal.frame.WeightReader;
import io.sparkcollectives.mc2.internal.nearest.NearestCall;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * The fused operators on Spark. Builders are immutable.
 *
 * <p>Given a DataFrame of weights, they compute {@code y = x · W[group] + bias[group]} and give the
 * input's rows, once each and in their order, with one more column. {@code weights} has the columns
 * (group, row, values), where row is the 0-based input index; {@code biases} has (group, values).
 * Groups are integers or strings, and weights of one group need no group column. {@code transform}
 * runs a job that checks the weights, and the result is lazy. Each query reads the weights anew. It
 * broadcasts them if they fit on an executor, and else shuffles them to a gang: see {@link Layout}.
 *
 * <p>On RDDs, partition r holds rank r's one shard, shaped as for the operator on one rank's
 * tensors.
 */
public final class Mc2 {
  private Mc2() {}

  /** Groups may differ in size. */
  public static Grouped groupedMatMul(Dataset<Row> weights) {
    return new Grouped(new FrameOperator(weights, false));
  }

  /**
   * {@link io.sparkcollectives.mc2.GroupedMatMulAllReduce} on shards, with one rank for each
   * partition of the weights.
   */
  public static GroupedShards groupedMatMul(JavaRDD<List<Tensor>> weights) {
    return new GroupedShards(Checks.present(weights, "weights"));
  }

  /** For groups of one size, which a mesh can spread over ep sets of tp ranks. */
  public static Batched batchMatMulReduceScatterAllToAll(Dataset<Row> weights) {
    return new Batched(new FrameOperator(weights, true));
  }

  /** {@link io.sparkcollectives.mc2.BatchMatMulReduceScatterAllToAll} on shards. */
  public static BatchedShards batchMatMulReduceScatterAllToAll(JavaRDD<Tensor> weights) {
    return new BatchedShards(Shards.of(weights), new BatchedShards.Form(1, 0));
  }

  /** {@link io.sparkcollectives.mc2.AllToAllAllGatherBatchMatMul} on shards. */
  public static MirrorShards allToAllAllGatherBatchMatMul(JavaRDD<Tensor> weights) {
    return new MirrorShards(
        Shards.of(weights), new MirrorShards.Form(1, 0, Activation.NONE, List.of()));
  }

  /** {@link io.sparkcollectives.mc2.MatMulAllReduce} on shards. */
  public static PlainShards matMulAllReduce(JavaRDD<Tensor> weights) {
    return new PlainShards(Shards.of(weights), PlainShards.Form.ALL_REDUCE);
  }

  /** {@link io.sparkcollectives.mc2.MatMulReduceScatter} on shards. */
  public static PlainShards matMulReduceScatter(JavaRDD<Tensor> weights) {
    return new PlainShards(Shards.of(weights), PlainShards.Form.REDUCE_SCATTER);
  }

  /** {@link io.sparkcollectives.mc2.AllGatherMatMul} on shards. */
  public static PlainShards allGatherMatMul(JavaRDD<Tensor> weights) {
    return new PlainShards(Shards.of(weights), PlainShards.Form.ALL_GATHER);
  }

  /** {@link io.sparkcollectives.mc2.AllToAllVGroupedMatMul} on shards. */
  public static RoutedShards allToAllVGroupedMatMul(JavaRDD<Tensor> weights) {
    return new RoutedShards(Shards.of(weights), RoutedShards.Form.THERE);
  }

  /** {@link io.sparkcollectives.mc2.GroupedMatMulAllToAllV} on shards. */
  public static RoutedShards groupedMatMulAllToAllV(JavaRDD<Tensor> weights) {
    return new RoutedShards(Shards.of(weights), RoutedShards.Form.BACK);
  }

  /**
   * One mixture-of-experts block of a Hugging Face checkpoint.
   *
   * @param path as for {@link #readWeights}
   * @param prefix what stands before {@code .gate.weight} and {@code .experts} in the tensors'
   *     names
   */
  public static Moe moe(String path, String prefix) {
    return new Moe(Checks.present(path, "path"), Checks.present(prefix, "prefix"));
  }

  /** Each row of a table of queries with its nearest items. The search is exact. */
  public static Nearest nearest(Dataset<Row> items) {
    return new Nearest(Checks.present(items, "items"), NearestCall.DEFAULT);
  }

  /** XᵀX, where the rows of X are the vectors of a column. */
  public static Gramian gramian(String column) {
    return new Gramian(
        Checks.present(column, "column"), GangRequest.DEFAULT, ElementType.FLOAT64, false);
  }

  /**
   * The sample covariance of a vector column: the Gramian of the centred rows, over their number
   * less 1.
   */
  public static Gramian covariance(String column) {
    return new Gramian(
        Checks.present(column, "column"), GangRequest.DEFAULT, ElementType.FLOAT64, true);
  }

  /**
   * Reads the safetensors tensors whose names match a pattern. Matrices, stored [out, in], are
   * transposed into weights; vectors give biases. The values are doubles for F64, else floats.
   *
   * @param path a file, the index of a sharded checkpoint or its folder, on any Hadoop file system
   * @param pattern a name in which {@code {group}} stands for one dot-free part; without it, the
   *     one tensor is group 0
   */
  public static Dataset<Row> readWeights(SparkSession spark, String path, String pattern) {
    return WeightReader.read(
        Checks.present(spark, "spark"),
        Checks.present(path, "path"),
        Checks.present(pattern, "pattern"));
  }

  /** What the two operators on DataFrames share. */
  public abstract static sealed class OnRows<B> implements Serializable {
    private static final long serialVersionUID = 1;

    final FrameOperator operator;

    private OnRows(FrameOperator operator) {
      this.operator = operator;
    }

    abstract B with(FrameOperator changed);

    /** One row (group, values) for every group. It is added once. */
    public B bias(Dataset<Row> biases) {
      return with(operator.withBiases(biases));
    }

    /** "group" by default. */
    public B groupCol(String name) {
      return with(operator.withGroupCol(name));
    }

    /** A numeric array or an MLlib vector; "x" by default. */
    public B inputCol(String name) {
      return with(operator.withInputCol(name));
    }

    /** A new column of doubles for FLOAT64, else of floats; "y" by default. */
    public B outputCol(String name) {
      return with(operator.withOutputCol(name));
    }

    /** By default FLOAT64 if the weights are doubles and the input is not floats, else FLOAT32. */
    public B elementType(ElementType type) {
      return with(operator.withType(type));
    }

    /** Applied to each value of the result, after the bias; NONE by default. */
    public B activation(Activation activation) {
      return with(operator.withActivation(activation));
    }

    /** AUTO by default. */
    public B layout(Layout layout) {
      return with(operator.withLayout(layout));
    }

    /** Overrides the setting {@code spark.collectives.<name>}. */
    public B option(String name, String value) {
      return with(operator.withRequest(request -> request.withOption(name, value)));
    }

    public abstract Dataset<Row> transform(Dataset<Row> rows);
  }

  /** See {@link #groupedMatMul(Dataset)}. */
  public static final class Grouped extends OnRows<Grouped> {
    private static final long serialVersionUID = 1;

    private Grouped(FrameOperator operator) {
      super(operator);
    }

    @Override
    Grouped with(FrameOperator changed) {
      return new Grouped(changed);
    }

    /**
     * Runs a gang of that size. If the layout needs a gang, it has by default a rank for each
     * partition of the rows, or as many as the weights need, up to the cluster's slots.
     */
    public Grouped ranks(int ranks) {
      return with(operator.withRequest(request -> request.withRanks(ranks)));
    }

    @Override
    public Dataset<Row> transform(Dataset<Row> rows) {
      return operator.transform(rows, true);
    }
  }

  /** See {@link #batchMatMulReduceScatterAllToAll(Dataset)}. */
  public static final class Batched extends OnRows<Batched> {
    private static final long serialVersionUID = 1;

    private Batched(FrameOperator operator) {
      super(operator);
    }

    @Override
    Batched with(FrameOperator changed) {
      return new Batched(changed);
    }

    /**
     * Spreads the groups over ep sets of tp ranks, which share their weights, in place of a layout.
     */
    public Batched mesh(int ep, int tp) {
      return with(operator.withMesh(ep, tp));
    }

    /**
     * Whether a mesh's tp ranks scatter columns (0, the default) or rows (1). The result is the
     * same.
     */
    public Batched shardType(int shardType) {
      return with(operator.withShardType(shardType));
    }

    @Override
    public Dataset<Row> transform(Dataset<Row> rows) {
      return operator.transform(rows, true);
    }
  }
}
