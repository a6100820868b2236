package io.sparkcollectives.mc2.distributed;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.checkpoint.Checkpoint;
import io.sparkcollectives.mc2.internal.checkpoint.ModelConfig;
import io.sparkcollectives.mc2.internal.checkpoint.MoeBlock;
import io.sparkcollectives.mc2.internal.frame.MoeOperator;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import java.io.Serializable;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;

/**
 * One Mixtral-style block on a DataFrame: each token goes to the experts with the k highest scores,
 * ties going to the lower index, and their results are added with the softmax of those scores. No
 * token is dropped. Gives the input's rows, once each and in their order, with one more column.
 *
 * <p>A config.json beside the checkpoint gives k and says whether to normalise. Other routers,
 * other activations, shared experts and unknown keys are refused. Without one, only experts with
 * Mixtral's names are normalised by default, and others need {@link #normalizeTopK}.
 */
public final class Moe implements Serializable {
  private static final long serialVersionUID = 1;

  private final String path;
  private final String prefix;

  // Only a fresh copy's are changed.
  private GangRequest request = GangRequest.DEFAULT;
  private int tp;
  private Layout layout = Layout.AUTO;
  private String inputCol = "x";
  private String outputCol = "y";
  private @Nullable Integer topK;
  private @Nullable Boolean normalize;
  private @Nullable ElementType type;

  Moe(String path, String prefix) {
    this.path = path;
    this.prefix = prefix;
  }

  private Moe with(Consumer<Moe> change) {
    Moe copy = new Moe(path, prefix);
    copy.request = request;
    copy.tp = tp;
    copy.layout = layout;
    copy.inputCol = inputCol;
    copy.outputCol = outputCol;
    copy.topK = topK;
    copy.normalize = normalize;
    copy.type = type;
    change.accept(copy);
    return copy;
  }

  /** The experts for each token. It overrides config.json, and is required without one. */
  public Moe topK(int k) {
    require(k >= 1, "topK is %d; expected 1 or more.", k);
    return with(copy -> copy.topK = k);
  }

  /**
   * Whether a token's shares add up to 1, or are taken from a softmax over all experts. It
   * overrides config.json, and is true without one.
   */
  public Moe normalizeTopK(boolean normalized) {
    return with(copy -> copy.normalize = normalized);
  }

  /**
   * Spreads the experts over ep sets of tp ranks, which share their inner units, in place of a
   * layout.
   */
  public Moe mesh(int ep, int tp) {
    return with(
        copy -> {
          copy.request = request.withMesh(Operands.checkMesh(ep, tp));
          copy.tp = tp;
        });
  }

  /** AUTO by default. An expert counts as a group. */
  public Moe layout(Layout where) {
    return with(copy -> copy.layout = Checks.present(where, "layout"));
  }

  /** A numeric array or an MLlib vector; "x" by default. */
  public Moe inputCol(String name) {
    return with(copy -> copy.inputCol = Checks.present(name, "inputCol"));
  }

  /** A new column of doubles for FLOAT64, else of floats; "y" by default. */
  public Moe outputCol(String name) {
    require(!Checks.present(name, "outputCol").isEmpty(), "outputCol is empty; expected a name.");
    return with(copy -> copy.outputCol = name);
  }

  /**
   * The experts' precision: by default FLOAT32, or FLOAT64 for an F64 checkpoint unless the input
   * is floats. BFLOAT16 halves the memory. Scores never have less than FLOAT32.
   */
  public Moe elementType(ElementType precision) {
    return with(copy -> copy.type = Operands.checkFloating(precision, "elementType"));
  }

  /** Overrides the setting {@code spark.collectives.<name>}. */
  public Moe option(String name, String value) {
    return with(copy -> copy.request = request.withOption(name, value));
  }

  /** Checks the checkpoint's headers now. The result is lazy. */
  public Dataset<Row> transform(Dataset<Row> rows) {
    Checkpoint checkpoint =
        Checkpoint.open(Checks.present(rows, "rows").sparkSession(), path, MoeBlock.under(prefix));
    ModelConfig config = ModelConfig.of(checkpoint);
    MoeBlock block = MoeBlock.find(checkpoint, prefix);
    config.checkFits(checkpoint, block);
    int k =
        Optional.ofNullable(topK)
            .or(config::topK)
            .orElseThrow(
                () ->
                    Checks.badArgument(
                        "topK is not given, and no config.json beside %s has num_experts_per_tok; expected one of the two.",
                        path));
    require(
        1 <= k && k <= block.experts().size(),
        "topK is %d; expected 1 to %d, the block's experts.",
        k,
        block.experts().size());
    return new MoeOperator(block, k, config.normalizeTopK(normalize, block), tp, layout, type)
        .transform(rows, request, inputCol, outputCol);
  }
}
