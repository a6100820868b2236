package io.sparkcollectives.mc2;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.mc2.internal.tiles.TiledMatMulAllReduce;
import io.sparkcollectives.mc2.internal.tiles.TiledOperator;
import io.sparkcollectives.spi.Agreement;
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
  private final ElementType type;
  private final int[] ks;
  private final int[] ns;
  private final TiledMatMulAllReduce tiles;

  public static Builder on(Communicator comm) {
    return new Builder(Checks.present(comm, "comm"), List.of(), List.of(), 0, false, false);
  }

  /** An immutable description of the operator. */
  public static final class Builder {
    private final Communicator comm;
    private final List<Tensor> weights;
    private final List<Tensor> biases;
    private final int splitItem;
    private final boolean transposeWeight;
    private final boolean transposeX;

    private Builder(
        Communicator comm,
        List<Tensor> weights,
        List<Tensor> biases,
        int splitItem,
        boolean transposeWeight,
        boolean transposeX) {
      this.comm = comm;
      this.weights = weights;
      this.biases = biases;
      this.splitItem = splitItem;
      this.transposeWeight = transposeWeight;
      this.transposeX = transposeX;
    }

    /** One (K, N) matrix for each group, all of one floating type. */
    public Builder weights(List<Tensor> weights) {
      return new Builder(
          comm,
          Operands.copyOf(weights, "weights"),
          biases,
          splitItem,
          transposeWeight,
          transposeX);
    }

    /**
     * One vector of N values for each group, or none: FLOAT32 for BFLOAT16 weights, else of their
     * type.
     */
    public Builder biases(List<Tensor> biases) {
      return new Builder(
          comm, weights, Operands.copyOf(biases, "biases"), splitItem, transposeWeight, transposeX);
    }

    /**
     * 0, the default: one x and one y for each group. 1: x is one matrix, packed by rows. 2: y is.
     * 3: both are. Packed x needs equal K, and packed y equal N.
     */
    public Builder splitItem(int splitItem) {
      return new Builder(
          comm, weights, biases, Operands.checkSplitItem(splitItem), transposeWeight, transposeX);
    }

    /** Whether the weights are given as (N, K). */
    public Builder transposeWeight(boolean transposed) {
      return new Builder(comm, weights, biases, splitItem, transposed, transposeX);
    }

    /** Whether each x is given with its last two dimensions swapped. */
    public Builder transposeX(boolean transposed) {
      return new Builder(comm, weights, biases, splitItem, transposeWeight, transposed);
    }

    /** Copies the weights and biases into the engine's layout. All ranks must call it. */
    public GroupedMatMulAllReduce prepare() {
      return new GroupedMatMulAllReduce(this);
    }
  }

  private GroupedMatMulAllReduce(Builder builder) {
    List<Tensor> weights = builder.weights;
    List<Tensor> biases = builder.biases;
    require(!weights.isEmpty(), "weights has 0 tensors; expected one for each group.");
    require(
        biases.isEmpty() || biases.size() == weights.size(),
        "biases has %d tensors; expected %d, one for each group.",
        biases.size(),
        weights.size());
    // Without the tensors, so that the caller's copies can be collected.
    given = builder.weights(List.of()).biases(List.of());
    type = Operands.checkFloating(weights.get(0).elementType(), "weights[0]");
    ks = new int[weights.size()];
    ns = new int[weights.size()];
    for (int g = 0; g < weights.size(); g++) {
      measure(g, weights.get(g), biases.isEmpty() ? null : biases.get(g));
    }
    tiles =
        TiledMatMulAllReduce.of(
            given.comm,
            IntStream.range(0, weights.size())
                .mapToObj(
                    g ->
                        new Affine(
                            given.transposeWeight
                                ? Tensors.transposed(weights.get(g))
                                : weights.get(g),
                            biases.isEmpty() ? null : biases.get(g)))
                .toList());
  }

  private void measure(int g, Tensor weight, @Nullable Tensor bias) {
    int[] shape = Tensors.shapeWith(2, weight, "weights[" + g + "]");
    Operands.checkType(weight, "weights[" + g + "]", type);
    ks[g] = shape[given.transposeWeight ? 1 : 0];
    ns[g] = shape[given.transposeWeight ? 0 : 1];
    require(
        !packsX() || ks[g] == ks[0],
        "weights[%d] has K = %d; expected %d, as splitItem %d packs x.",
        g,
        ks[g],
        ks[0],
        given.splitItem);
    require(
        !packsY() || ns[g] == ns[0],
        "weights[%d] has N = %d; expected %d, as splitItem %d packs y.",
        g,
        ns[g],
        ns[0],
        given.splitItem);
    if (bias != null) {
      Operands.checkBiasType(bias, "biases[" + g + "]", type);
      require(
          Arrays.equals(bias.shape(), new int[] {ns[g]}),
          "biases[%d] has shape %s; expected [%d].",
          g,
          Arrays.toString(bias.shape()),
          ns[g]);
    }
  }

  private boolean packsX() {
    return given.splitItem % 2 == 1;
  }

  private boolean packsY() {
    return given.splitItem >= 2;
  }

  /** For splitItem 0 and 2: one x of 2 to 6 dimensions for each group, with K last. */
  public List<Tensor> run(List<Tensor> xs) {
    require(
        !packsX(),
        "splitItem is %d, which packs x; expected a groupList as well.",
        given.splitItem);
    List<Tensor> all = Operands.copyOf(xs, "x");
    require(
        all.size() == ks.length,
        "x has %d tensors; expected %d, one for each group.",
        all.size(),
        ks.length);
    return multiply(
        IntStream.range(0, ks.length)
            .mapToObj(g -> upright(all.get(g), "x[" + g + "]", ks[g], MAX_DIMENSIONS))
            .toList());
  }

  /**
   * For splitItem 1 and 3: one matrix with all groups' rows.
   *
   * @param groupList for each group, the row at which it ends
   */
  public List<Tensor> run(List<Tensor> xs, long[] groupList) {
    require(
        packsX(),
        "splitItem is %d, which takes one x for each group; expected no groupList.",
        given.splitItem);
    require(
        Checks.present(xs, "x").size() == 1,
        "x has %d tensors; expected 1, as splitItem %d packs x.",
        xs.size(),
        given.splitItem);
    Tensor x = upright(xs.get(0), "x", ks[0], 2);
    require(
        Checks.present(groupList, "groupList").length == ks.length,
        "groupList has %d entries; expected %d, one for each group.",
        groupList.length,
        ks.length);
    for (int g = 0; g < ks.length; g++) {
      long least = g == 0 ? 0 : groupList[g - 1];
      require(
          groupList[g] >= least,
          "groupList[%d] is %d; expected at least %d, as it holds cumulative end rows.",
          g,
          groupList[g],
          least);
    }
    long end = groupList[ks.length - 1];
    require(
        end == Tensors.rows(x),
        "groupList ends at %d; expected %d, the rows of x.",
        end,
        Tensors.rows(x));
    return multiply(
        IntStream.range(0, ks.length)
            .mapToObj(g -> x.slice(g == 0 ? 0 : (int) groupList[g - 1], (int) groupList[g]))
            .toList());
  }

  private Tensor upright(Tensor x, String name, int k, int mostDimensions) {
    Operands.checkType(x, name, type);
    int[] shape = x.shape();
    require(
        2 <= shape.length && shape.length <= mostDimensions,
        "%s has shape %s; expected 2%s dimensions.",
        name,
        Arrays.toString(shape),
        mostDimensions == 2 ? "" : " to " + mostDimensions);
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

  private List<Tensor> multiply(List<Tensor> xs) {
    tiles.checkOpen();
    List<int[]> shapes = new ArrayList<>();
    List<Tensor> matrices = new ArrayList<>();
    for (int g = 0; g < ks.length; g++) {
      int[] shape = xs.get(g).shape();
      matrices.add(
          xs.get(g)
              .reshape(
                  Arrays.stream(shape, 0, shape.length - 1).reduce(1, Math::multiplyExact), ks[g]));
      shape[shape.length - 1] = ns[g];
      shapes.add(shape);
    }
    List<Tensor> result =
        packsY()
            ? List.of(
                Tensors.zerosLike(
                    Tensor.zeros(type, 0, ns[0]), matrices.stream().mapToLong(Tensors::rows).sum()))
            : shapes.stream().map(shape -> Tensor.zeros(type, shape)).toList();
    List<Tensor> ys = new ArrayList<>();
    for (int g = 0, at = 0; g < ks.length; g++) {
      int rows = Tensors.rows(matrices.get(g));
      ys.add(packsY() ? result.get(0).slice(at, at + rows) : result.get(g).reshape(rows, ns[g]));
      at += rows;
    }
    if (given.comm.size() > 1) {
      Agreement.check(
          given.comm,
          "GroupedMatMulAllReduce for "
              + type
              + " results "
              + Arrays.deepToString(shapes.toArray()));
    }
    tiles.run(matrices, ys);
    return result;
  }

  @Override
  TiledOperator tiles() {
    return tiles;
  }
}
