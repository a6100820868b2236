package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.moe.MoeCall;
import java.io.Serializable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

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

  private final MoeCall call;

  Moe(MoeCall call) {
    this.call = call;
  }

  /** Sets the experts per token. It overrides config.json, and is required without one. */
  public Moe topK(int k) {
    return new Moe(call.with(copy -> copy.setTopK(k)));
  }

  /**
   * Sets whether a token's routing weights add up to 1, or are taken from a softmax over all
   * experts. It overrides config.json.
   */
  public Moe normalizeTopK(boolean normalized) {
    return new Moe(call.with(copy -> copy.setNormalize(normalized)));
  }

  /** Replaces the layout by ep sets of tp ranks. A set's ranks split its experts' inner units. */
  public Moe mesh(int ep, int tp) {
    return new Moe(call.with(copy -> copy.setMesh(ep, tp)));
  }

  /** Sets where the experts are kept; AUTO by default. An expert counts as a group. */
  public Moe layout(Layout layout) {
    return new Moe(call.with(copy -> copy.setLayout(layout)));
  }

  /** Names the input column, of numeric arrays or MLlib vectors; "x" by default. */
  public Moe inputCol(String name) {
    return new Moe(call.with(copy -> copy.setInputCol(name)));
  }

  /** Names the new column, an array of doubles for FLOAT64 and else of floats; "y" by default. */
  public Moe outputCol(String name) {
    return new Moe(call.with(copy -> copy.setOutputCol(name)));
  }

  /**
   * Sets the experts' precision: by default FLOAT32, or FLOAT64 for an F64 checkpoint unless the
   * input is floats. BFLOAT16 halves the memory. The router's scores have at least FLOAT32.
   */
  public Moe elementType(ElementType precision) {
    return new Moe(call.with(copy -> copy.setType(precision)));
  }

  /** Overrides the setting {@code spark.collectives.<name>} for this call. */
  public Moe option(String name, String value) {
    return new Moe(call.with(copy -> copy.setOption(name, value)));
  }

  /** Checks the checkpoint's headers now, and returns the rows with the new column, lazily. */
  public Dataset<Row> transform(Dataset<Row> rows) {
    return call.transform(rows);
  }
}
