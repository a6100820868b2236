package io.sparkcollectives.mc2;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.arguments.ImmutableBuilder;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.mc2.internal.fused.TiledMatMulAllReduce;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * For each group g, gives every rank {@code y_g = Σ over ranks of (x_g · W_g + b_g)}. One tile of
 * rows is reduced while the next is multiplied.
 *
 * <p>Each rank's bias is added before the sum, as on Ascend: <b>a bias given on all n ranks counts
 * n times</b>. Give it on one rank to add it once.
 *
 * <p>Groups may differ in rows, K and N, and ranks in K. x and y have the weights' type.
 */
public final class GroupedMatMulAllReduce extends FusedOperator {
  private static final int MAX_DIMENSIONS = 6;

  private final Builder given;

  private final int[] ks;
  private final int[] ns;
  private final TiledMatMulAllReduce tiles;

  /** Starts to describe the operator on the ranks of {@code comm}. */
  public static Builder on(Communicator comm) {
    return new Builder(Checks.present(comm, "comm"));
  }

  /** An immutable description of the operator. */
  public static final class Builder extends ImmutableBuilder<Builder> {
    private final Communicator comm;
    private List<Tensor> weights = List.of();
    private List<Tensor> biases = List.of();
    private int splitItem;
    private boolean transposeWeight;
    private boolean transposeX;

    private Builder(Communicator comm) {
      this.comm = comm;
    }

    /** Sets the weights: one (K, N) matrix for each group, all of one floating type. */
    public Builder weights(List<Tensor> weights) {
      return with(copy -> copy.weights = Operands.copyOf(weights, "weights"));
    }

    /**
     * Sets the biases: one vector of N values for each group, or none. They are FLOAT32 for
     * BFLOAT16 weights, and else of the weights' type.
     */
    public Builder biases(List<Tensor> biases) {
      return with(copy -> copy.biases = Operands.copyOf(biases, "biases"));
    }

    /**
     * 0, the default: one x and one y for each group. 1: x is one matrix, packed by rows. 2: y is.
     * 3: both are. Packed x needs equal K, and packed y equal N.
     */
    public Builder splitItem(int splitItem) {
      return with(copy -> copy.splitItem = Operands.checkSplitItem(splitItem));
    }

    /** Whether the weights are given as (N, K). */
    public Builder transposeWeight(boolean transposed) {
      return with(copy -> copy.transposeWeight = transposed);
    }

    /** Whether each x is given with its last two dimensions swapped. */
    public Builder transposeX(boolean transposed) {
      return with(copy -> copy.transposeX = transposed);
    }

    /** Copies the weights and biases into the engine's layout. All ranks must call it. */
    public GroupedMatMulAllReduce prepare() {
      require(!weights.isEmpty(), "weights has 0 tensors; expected one for each group.");
      require(
          biases.isEmpty() || biases.size() == weights.size(),
          "biases has %d tensors; expected %d, one for each group.",
          biases.size(),
          weights.size());
      List<Affine> layers = new ArrayList<>();
      for (int g = 0; g < weights.size(); g++) {
        layers.add(checkedLayer(g));
        checkPacking(g, layers.get(g), layers.get(0));
      }
      return new GroupedMatMulAllReduce(this, layers, new TiledMatMulAllReduce(comm, layers, true));
    }

    private Affine checkedLayer(int g) {
      ElementType type = Operands.checkFloating(weights.get(0).elementType(), "weights[0]");
      Tensor weight = weights.get(g);
      int n = Tensors.shapeWith(2, weight, "weights[" + g + "]")[transposeWeight ? 0 : 1];
      Operands.checkType(weight, "weights[" + g + "]", type);
      Tensor bias = biases.isEmpty() ? null : biases.get(g);
      Operands.checkBias(bias, "biases[" + g + "]", type, n);
      return new Affine(transposeWeight ? Tensors.transposed(weight) : weight, bias);
    }

    private void checkPacking(int g, Affine layer, Affine first) {
      if (packsX() && layer.k() != first.k()) {
        throw Checks.badArgument(
            "weights[%d] has K = %d; expected %d, as splitItem %d packs x.",
            g, layer.k(), first.k(), splitItem);
      } else if (packsY() && layer.n() != first.n()) {
        throw Checks.badArgument(
            "weights[%d] has N = %d; expected %d, as splitItem %d packs y.",
            g, layer.n(), first.n(), splitItem);
      }
    }

    private boolean packsX() {
      return splitItem % 2 == 1;
    }

    private boolean packsY() {
      return splitItem >= 2;
    }
  }

  private GroupedMatMulAllReduce(Builder builder, List<Affine> layers, TiledMatMulAllReduce tiles) {
    super(tiles);
    this.tiles = tiles;
    // Keep the builder without its tensors, so that the caller's copies can be garbage collected.
    given = builder.weights(List.of()).biases(List.of());
    ks = layers.stream().mapToInt(Affine::k).toArray();
    ns = layers.stream().mapToInt(Affine::n).toArray();
  }

  /** For splitItem 0 and 2: one x of 2 to 6 dimensions for each group, with K last. */
  public List<Tensor> run(List<Tensor> xs) {
    return multiply(groups(xs), null);
  }

  /**
   * For splitItem 1 and 3: one matrix with all groups' rows.
   *
   * @param groupList for each group, the row at which it ends
   */
  public List<Tensor> run(List<Tensor> xs, long[] groupList) {
    return multiply(groups(xs, groupList), null);
  }

  /** Like {@link #run(List)}, but writes to {@code ys}, which must overlap no other operand. */
  public void runInto(List<Tensor> xs, List<Tensor> ys) {
    multiply(groups(xs), Operands.copyOf(ys, "y"));
  }

  /**
   * Like {@link #run(List, long[])}, but writes to {@code ys}, which must overlap no other operand.
   */
  public void runInto(List<Tensor> xs, long[] groupList, List<Tensor> ys) {
    multiply(groups(xs, groupList), Operands.copyOf(ys, "y"));
  }

  private List<Tensor> groups(List<Tensor> xs) {
    require(
        !given.packsX(),
        "splitItem is %d, which packs x; expected a groupList as well.",
        given.splitItem);
    List<Tensor> all = Operands.copyOf(xs, "x");
    require(
        all.size() == ks.length,
        "x has %d tensors; expected %d, one for each group.",
        all.size(),
        ks.length);
    return IntStream.range(0, ks.length)
        .mapToObj(g -> checkedInput(all.get(g), "x[" + g + "]", ks[g], MAX_DIMENSIONS))
        .toList();
  }

  private List<Tensor> groups(List<Tensor> xs, long[] groupList) {
    require(
        given.packsX(),
        "splitItem is %d, which takes one x for each group; expected no groupList.",
        given.splitItem);
    require(
        Checks.present(xs, "x").size() == 1,
        "x has %d tensors; expected 1, as splitItem %d packs x.",
        xs.size(),
        given.splitItem);
    Tensor x = checkedInput(xs.get(0), "x", ks[0], 2);
    require(
        Checks.present(groupList, "groupList").length == ks.length,
        "groupList has %d entries; expected %d, one for each group.",
        groupList.length,
        ks.length);
    for (int g = 0; g < ks.length; g++) {
      long start = g == 0 ? 0 : groupList[g - 1];
      require(
          groupList[g] >= start,
          "groupList[%d] is %d; expected at least %d, as it holds cumulative end rows.",
          g,
          groupList[g],
          start);
    }
    long end = groupList[ks.length - 1];
    require(
        end == Tensors.rows(x),
        "groupList ends at %d; expected %d, the rows of x.",
        end,
        Tensors.rows(x));
    return IntStream.range(0, ks.length)
        .mapToObj(g -> x.slice(g == 0 ? 0 : (int) groupList[g - 1], (int) groupList[g]))
        .toList();
  }

  /** Checks one x, and returns it with K last. */
  private Tensor checkedInput(Tensor x, String name, int k, int maxDimensions) {
    Operands.checkType(x, name, type);
    int[] shape = x.shape();
    require(
        2 <= shape.length && shape.length <= maxDimensions,
        "%s has shape %s; expected 2%s dimensions.",
        name,
        Arrays.toString(shape),
        maxDimensions == 2 ? "" : " to " + maxDimensions);
    int found = shape[shape.length - (given.transposeX ? 2 : 1)];
    require(
        found == k,
        "%s has shape %s, so K = %d; expected %d, as in its weight.",
        name,
        Arrays.toString(shape),
        found,
        k);
    return given.transposeX ? Tensors.transposed(x) : x;
  }

  private List<Tensor> multiply(List<Tensor> xs, @Nullable List<Tensor> outputs) {
    tiles.checkOpen();
    List<int[]> shapes = new ArrayList<>();
    List<Tensor> matrices = new ArrayList<>();
    for (int g = 0; g < ks.length; g++) {
      int[] shape = xs.get(g).shape();
      int rows = Arrays.stream(shape, 0, shape.length - 1).reduce(1, Math::multiplyExact);
      matrices.add(xs.get(g).reshape(rows, ks[g]));
      shape[shape.length - 1] = ns[g];
      shapes.add(shape);
    }
    long allRows = matrices.stream().mapToLong(Tensors::rows).sum();
    require(
        !given.packsY() || allRows <= Integer.MAX_VALUE,
        "The result would have %d rows; the limit is 2^31 - 1.",
        allRows);
    List<int[]> resultShapes = given.packsY() ? List.of(new int[] {(int) allRows, ns[0]}) : shapes;
    List<Tensor> result =
        outputs == null
            ? resultShapes.stream().map(shape -> Tensor.zeros(type, shape)).toList()
            : checkedOutputs(outputs, resultShapes, xs);
    List<Tensor> ys = new ArrayList<>();
    for (int g = 0, at = 0; g < ks.length; g++) {
      int rows = Tensors.rows(matrices.get(g));
      ys.add(
          given.packsY() ? result.get(0).slice(at, at + rows) : result.get(g).reshape(rows, ns[g]));
      at += rows;
    }
    String results = Arrays.deepToString(shapes.toArray());
    tiles.run(matrices, ys, "GroupedMatMulAllReduce for " + type + " results " + results);
    return result;
  }

  private List<Tensor> checkedOutputs(List<Tensor> ys, List<int[]> shapes, List<Tensor> xs) {
    require(
        ys.size() == shapes.size(),
        "y has %d tensors; expected %d for splitItem %d.",
        ys.size(),
        shapes.size(),
        given.splitItem);
    List<Tensor> taken = new ArrayList<>(xs);
    for (int i = 0; i < ys.size(); i++) {
      taken.add(Operands.checkOutput(ys.get(i), "y[" + i + "]", type, shapes.get(i), taken));
    }
    return ys;
  }
}
