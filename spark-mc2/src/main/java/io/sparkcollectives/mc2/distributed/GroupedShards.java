package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.GroupedMatMulAllReduce;
import io.sparkcollectives.mc2.internal.frame.ShardOperator;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.jspecify.annotations.Nullable;

/**
 * {@link GroupedMatMulAllReduce} on RDDs. Partition r of each has one element, the list of tensors
 * that rank r would give the operator, and so has the result. Each rank's bias counts.
 */
public final class GroupedShards implements Serializable {
  private static final long serialVersionUID = 1;

  private record Form(
      int splitItem, long @Nullable [] groupList, boolean transposeWeight, boolean transposeX)
      implements ShardOperator.Call {
    @Override
    public List<Tensor> run(
        Communicator comm, List<Tensor> x, List<Tensor> weights, List<Tensor> biases) {
      try (GroupedMatMulAllReduce operator =
          GroupedMatMulAllReduce.on(comm)
              .weights(weights)
              .biases(biases)
              .splitItem(splitItem)
              .transposeWeight(transposeWeight)
              .transposeX(transposeX)
              .prepare()) {
        return groupList == null ? operator.run(x) : operator.run(x, groupList);
      }
    }
  }

  private final JavaRDD<List<Tensor>> weights;
  private final @Nullable JavaRDD<List<Tensor>> biases;
  private final GangRequest request;
  private final Form form;

  GroupedShards(JavaRDD<List<Tensor>> weights) {
    this(weights, null, GangRequest.DEFAULT, new Form(0, null, false, false));
  }

  private GroupedShards(
      JavaRDD<List<Tensor>> weights,
      @Nullable JavaRDD<List<Tensor>> biases,
      GangRequest request,
      Form form) {
    this.weights = weights;
    this.biases = biases;
    this.request = request;
    this.form = form;
  }

  private GroupedShards with(Form changed) {
    return new GroupedShards(weights, biases, request, changed);
  }

  public GroupedShards bias(JavaRDD<List<Tensor>> biases) {
    return new GroupedShards(weights, Checks.present(biases, "biases"), request, form);
  }

  /** See {@link GroupedMatMulAllReduce.Builder#splitItem}. */
  public GroupedShards splitItem(int splitItem) {
    return with(
        new Form(
            Operands.checkSplitItem(splitItem),
            form.groupList,
            form.transposeWeight,
            form.transposeX));
  }

  /** For splitItem 1 and 3: the row at which each group ends. */
  public GroupedShards groupList(long[] groupList) {
    return with(
        new Form(
            form.splitItem,
            Checks.present(groupList, "groupList").clone(),
            form.transposeWeight,
            form.transposeX));
  }

  public GroupedShards transposeWeight(boolean transposed) {
    return with(new Form(form.splitItem, form.groupList, transposed, form.transposeX));
  }

  public GroupedShards transposeX(boolean transposed) {
    return with(new Form(form.splitItem, form.groupList, form.transposeWeight, transposed));
  }

  /** Overrides the setting {@code spark.collectives.<name>}. */
  public GroupedShards option(String name, String value) {
    return new GroupedShards(weights, biases, request.withOption(name, value), form);
  }

  /** A lazy, ordinary RDD. */
  public JavaRDD<List<Tensor>> transform(JavaRDD<List<Tensor>> x) {
    return ShardOperator.transform(
        "Mc2.groupedMatMul", request, Checks.present(x, "x"), weights, biases, form);
  }
}
