package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.AllGatherMatMul;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.MatMulAllReduce;
import io.sparkcollectives.mc2.MatMulReduceScatter;
import io.sparkcollectives.mc2.internal.components.ComponentsCall;
import io.sparkcollectives.mc2.internal.matmul.MatMulCall;
import io.sparkcollectives.mc2.internal.moe.MoeCall;
import io.sparkcollectives.mc2.internal.nearest.NearestCall;
import io.sparkcollectives.mc2.internal.nearest.SearchOptions;
import io.sparkcollectives.mc2.internal.nearest.SimilarPairsCall;
import io.sparkcollectives.mc2.internal.safetensors.WeightReader;
import java.io.Serializable;
import java.util.List;
import java.util.function.Consumer;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.recommendation.ALSModel;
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

  /** Multiplies each row by the weights of its group. Groups may differ in size. */
  public static Grouped groupedMatMul(Dataset<Row> weights) {
    return new Grouped(new MatMulCall(weights, false));
  }

  /** Runs {@link io.sparkcollectives.mc2.GroupedMatMulAllReduce} on shards. */
  public static GroupedShards groupedMatMul(JavaRDD<List<Tensor>> weights) {
    return new GroupedShards(weights);
  }

  /** Like {@link #groupedMatMul(Dataset)}, for groups of one size, which a mesh can hold. */
  public static Batched batchMatMulReduceScatterAllToAll(Dataset<Row> weights) {
    return new Batched(new MatMulCall(weights, true));
  }

  /** {@link io.sparkcollectives.mc2.BatchMatMulReduceScatterAllToAll} on shards. */
  public static BatchedShards batchMatMulReduceScatterAllToAll(JavaRDD<Tensor> weights) {
    return new BatchedShards(weights);
  }

  /** {@link io.sparkcollectives.mc2.AllToAllAllGatherBatchMatMul} on shards. */
  public static MirrorShards allToAllAllGatherBatchMatMul(JavaRDD<Tensor> weights) {
    return new MirrorShards(weights);
  }

  /** {@link io.sparkcollectives.mc2.MatMulAllReduce} on shards. */
  public static PlainShards matMulAllReduce(JavaRDD<Tensor> weights) {
    return new PlainShards(
        "matMulAllReduce", weights, (shards, x) -> shards.prepare(MatMulAllReduce::on).run(x));
  }

  /** {@link io.sparkcollectives.mc2.MatMulReduceScatter} on shards. */
  public static PlainShards matMulReduceScatter(JavaRDD<Tensor> weights) {
    return new PlainShards(
        "matMulReduceScatter",
        weights,
        (shards, x) -> shards.prepare(MatMulReduceScatter::on).run(x));
  }

  /** {@link io.sparkcollectives.mc2.AllGatherMatMul} on shards. */
  public static PlainShards allGatherMatMul(JavaRDD<Tensor> weights) {
    return new PlainShards(
        "allGatherMatMul", weights, (shards, x) -> shards.prepare(AllGatherMatMul::on).run(x));
  }

  /** {@link io.sparkcollectives.mc2.AllToAllVGroupedMatMul} on shards. */
  public static RoutedShards allToAllVGroupedMatMul(JavaRDD<Tensor> weights) {
    return new RoutedShards(weights, true);
  }

  /** {@link io.sparkcollectives.mc2.GroupedMatMulAllToAllV} on shards. */
  public static RoutedShards groupedMatMulAllToAllV(JavaRDD<Tensor> weights) {
    return new RoutedShards(weights, false);
  }

  /**
   * One mixture-of-experts block of a Hugging Face checkpoint.
   *
   * @param path as for {@link #readWeights}
   * @param prefix what stands before {@code .gate.weight} and {@code .experts} in the tensors'
   *     names
   */
  public static Moe moe(String path, String prefix) {
    return new Moe(new MoeCall(path, prefix));
  }

  /** Joins each row of a table of queries with its nearest items. The search is exact. */
  public static Nearest nearest(Dataset<Row> items) {
    return new Nearest(Checks.present(items, "items"), NearestCall.DEFAULT);
  }

  /**
   * Finds all pairs of rows whose vectors, in that column, are within a threshold. The search is
   * exact.
   */
  public static SimilarPairs similarPairs(String column) {
    return new SimilarPairs(new SimilarPairsCall(column, "id", SearchOptions.DEFAULT));
  }

  /** Turns pairs of ids, such as those of {@link #similarPairs}, into clusters. */
  public static ConnectedComponents connectedComponents() {
    return new ConnectedComponents(ComponentsCall.DEFAULT);
  }

  /** Recommends each user's best items by an ALS model. The search is exact. */
  public static Recommender recommend(ALSModel model) {
    return new Recommender(Checks.present(model, "model"));
  }

  /** Computes XᵀX, where the rows of X are the vectors of a column. */
  public static Gramian gramian(String column) {
    return new Gramian(
        Checks.present(column, "column"), GangRequest.DEFAULT, ElementType.FLOAT64, false);
  }

  /** Computes the sample covariance of a vector column, which divides by the row count less 1. */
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

  /** The arguments that {@link Grouped} and {@link Batched} share. */
  public abstract static sealed class OnRows<B> implements Serializable {
    private static final long serialVersionUID = 1;

    final MatMulCall call;

    private OnRows(MatMulCall call) {
      this.call = call;
    }

    abstract B with(Consumer<MatMulCall> change);

    /** Sets the biases: one row (group, values) for every group. A bias is added once. */
    public B bias(Dataset<Row> biases) {
      return with(copy -> copy.setBiases(biases));
    }

    /** Names the column that holds each row's group; "group" by default. */
    public B groupCol(String name) {
      return with(copy -> copy.setGroupCol(name));
    }

    /** Names the input column, of numeric arrays or MLlib vectors; "x" by default. */
    public B inputCol(String name) {
      return with(copy -> copy.setInputCol(name));
    }

    /** Names the new column, an array of doubles for FLOAT64 and else of floats; "y" by default. */
    public B outputCol(String name) {
      return with(copy -> copy.setOutputCol(name));
    }

    /**
     * Sets the precision: by default FLOAT64 if the weights are doubles and the input is not
     * floats, and else FLOAT32.
     */
    public B elementType(ElementType type) {
      return with(copy -> copy.setType(type));
    }

    /** Sets the function that is applied to each value after the bias; NONE by default. */
    public B activation(Activation activation) {
      return with(copy -> copy.setActivation(activation));
    }

    /** Sets where the weights are kept; AUTO by default. */
    public B layout(Layout layout) {
      return with(copy -> copy.setLayout(layout));
    }

    /** Overrides the setting {@code spark.collectives.<name>} for this call. */
    public B option(String name, String value) {
      return with(copy -> copy.setOption(name, value));
    }

    /** Runs a job that checks the weights, and returns the rows with the new column, lazily. */
    public Dataset<Row> transform(Dataset<Row> rows) {
      return call.transform(rows, true);
    }
  }

  /** A call of {@link #groupedMatMul(Dataset)}. */
  public static final class Grouped extends OnRows<Grouped> {
    private static final long serialVersionUID = 1;

    private Grouped(MatMulCall call) {
      super(call);
    }

    @Override
    Grouped with(Consumer<MatMulCall> change) {
      return new Grouped(call.with(change));
    }

    /**
     * Runs a gang of that size. If the layout needs a gang, it has by default a rank for each
     * partition of the rows, or as many as the weights need, up to the cluster's slots.
     */
    public Grouped ranks(int ranks) {
      return with(copy -> copy.setRanks(ranks));
    }
  }

  /** A call of {@link #batchMatMulReduceScatterAllToAll(Dataset)}. */
  public static final class Batched extends OnRows<Batched> {
    private static final long serialVersionUID = 1;

    private Batched(MatMulCall call) {
      super(call);
    }

    @Override
    Batched with(Consumer<MatMulCall> change) {
      return new Batched(call.with(change));
    }

    /** Replaces the layout by ep sets of tp ranks. A set's ranks split its groups' weights. */
    public Batched mesh(int ep, int tp) {
      return with(copy -> copy.setMesh(ep, tp));
    }

    /** Sets whether a mesh scatters columns (0, the default) or rows (1), for the same result. */
    public Batched shardType(int shardType) {
      return with(copy -> copy.setShardType(shardType));
    }
  }
}
