package io.sparkcollectives.mc2.internal.moe;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.frame.RowOptions;
import io.sparkcollectives.mc2.internal.frame.RowWiseCall;
import io.sparkcollectives.mc2.internal.safetensors.Checkpoint;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;

/** The arguments of {@code Mc2.moe}. The driver reads only the checkpoint's headers. */
public final class MoeCall extends RowOptions<MoeCall> {
  private static final long serialVersionUID = 1;

  private final String path;
  private final String prefix;
  private @Nullable Integer topK;
  private @Nullable Boolean normalize;

  public MoeCall(String path, String prefix) {
    this.path = Checks.present(path, "path");
    this.prefix = Checks.present(prefix, "prefix");
  }

  public void setTopK(int k) {
    require(k >= 1, "topK is %d; expected 1 or more.", k);
    topK = k;
  }

  public void setNormalize(boolean normalize) {
    this.normalize = normalize;
  }

  public Dataset<Row> transform(Dataset<Row> rows) {
    Checkpoint checkpoint =
        Checkpoint.open(Checks.present(rows, "rows").sparkSession(), path, MoeBlock.under(prefix));
    ModelConfig config = ModelConfig.of(checkpoint);
    MoeBlock block = MoeBlock.find(checkpoint, prefix);
    config.checkFits(checkpoint, block);
    Integer k = topK == null ? config.topK() : topK;
    if (k == null) {
      throw Checks.badArgument(
          "topK is not given, and no config.json beside %s has num_experts_per_tok; expected one of the two.",
          path);
    }
    int experts = block.experts().size();
    require(
        1 <= k && k <= experts, "topK is %d; expected 1 to %d, the block's experts.", k, experts);
    boolean normalized = normalize == null ? config.normalizesTopK(block) : normalize;
    RowWiseCall call = RowWiseCall.of("Mc2.moe", this, input(rows), block.storedType(), false);
    MoeWeights weights = new MoeWeights(block, k, normalized, call.type());
    return call.result(List.of(), List.of(block.files(), k, normalized), weights, query -> weights);
  }
}
