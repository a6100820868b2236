package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.GroupedMatMulAllReduce;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.jspecify.annotations.Nullable;

/**
 * {@link GroupedMatMulAllReduce} on RDDs. A shard is the list of tensors that one rank would give
 * that operator. Each rank's bias counts.
 */
public final class GroupedShards extends ShardBuilder<GroupedShards, List<Tensor>> {
  private static final long serialVersionUID = 1;

  private int splitItem;
  private long @Nullable [] groupList;
  private boolean transposeWeight;
  private boolean transposeX;

  GroupedShards(JavaRDD<List<Tensor>> weights) {
    super("groupedMatMul", weights);
  }

  /** See {@link GroupedMatMulAllReduce.Builder#splitItem}. */
  public GroupedShards splitItem(int splitItem) {
    return with(copy -> copy.splitItem = Operands.checkSplitItem(splitItem));
  }

  /** Sets the row at which each group ends, which splitItem 1 and 3 need. */
  public GroupedShards groupList(long[] groupList) {
    return with(copy -> copy.groupList = Checks.present(groupList, "groupList").clone());
  }

  /** Sets whether the weights are given as (N, K). */
  public GroupedShards transposeWeight(boolean transposed) {
    return with(copy -> copy.transposeWeight = transposed);
  }

  /** Sets whether each x is given with its last two dimensions swapped. */
  public GroupedShards transposeX(boolean transposed) {
    return with(copy -> copy.transposeX = transposed);
  }

  /** Returns each rank's list of results, as a lazy RDD. */
  public JavaRDD<List<Tensor>> transform(JavaRDD<List<Tensor>> x) {
    return launch(x, call(splitItem, groupList, transposeWeight, transposeX));
  }

  private static ShardLauncher.ShardFunction call(
      int splitItem, long @Nullable [] groupList, boolean transposeWeight, boolean transposeX) {
    return shards -> {
      try (var operator =
          GroupedMatMulAllReduce.on(shards.comm())
              .weights(shards.weights())
              .biases(shards.biases())
              .splitItem(splitItem)
              .transposeWeight(transposeWeight)
              .transposeX(transposeX)
              .prepare()) {
        return groupList == null ? operator.run(shards.x()) : operator.run(shards.x(), groupList);
      }
    };
  }
}
