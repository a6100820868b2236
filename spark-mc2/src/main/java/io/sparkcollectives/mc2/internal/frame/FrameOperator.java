package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import java.io.Serializable;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;

/**
 * {@code y = activation(x · W[group] + bias[group])} on a DataFrame: what both operators' builders
 * hold.
 */
public final class FrameOperator implements Serializable, Cloneable {
  private static final long serialVersionUID = 1;

  // Only a fresh copy's are changed. The parameters are DataFrames or ArrayParameters.
  final Object weights;
  final boolean batched;
  @Nullable Object biases;
  GangRequest request = GangRequest.DEFAULT;
  @Nullable String groupCol;
  String inputCol = "x";
  String outputCol = "y";
  @Nullable ElementType type;
  Activation activation = Activation.NONE;
  Layout layout = Layout.AUTO;

  /** 0 without a mesh. */
  int tp;

  int shardType;

  /** {@code batched} says that it is batchMatMulReduceScatterAllToAll, and not groupedMatMul. */
  public FrameOperator(Object weights, boolean batched) {
    this.weights = Checks.present(weights, "weights");
    this.batched = batched;
  }

  private FrameOperator with(Consumer<FrameOperator> change) {
    try {
      FrameOperator copy = (FrameOperator) super.clone();
      change.accept(copy);
      return copy;
    } catch (CloneNotSupportedException e) {
      throw new AssertionError(e);
    }
  }

  public FrameOperator withBiases(Object given) {
    return with(copy -> copy.biases = Checks.present(given, "biases"));
  }

  public FrameOperator withRequest(UnaryOperator<GangRequest> change) {
    return with(copy -> copy.request = change.apply(request));
  }

  public FrameOperator withMesh(int ep, int teamSize) {
    return withRequest(given -> given.withMesh(Operands.checkMesh(ep, teamSize)))
        .with(copy -> copy.tp = teamSize);
  }

  public FrameOperator withShardType(int given) {
    return with(copy -> copy.shardType = Operands.checkShardType(given));
  }

  public FrameOperator withGroupCol(String name) {
    return with(copy -> copy.groupCol = Checks.present(name, "groupCol"));
  }

  public FrameOperator withInputCol(String name) {
    return with(copy -> copy.inputCol = Checks.present(name, "inputCol"));
  }

  public FrameOperator withOutputCol(String name) {
    require(!Checks.present(name, "outputCol").isEmpty(), "outputCol is empty; expected a name.");
    return with(copy -> copy.outputCol = name);
  }

  public FrameOperator withType(ElementType given) {
    return with(copy -> copy.type = Operands.checkFloating(given, "elementType"));
  }

  public FrameOperator withActivation(Activation given) {
    return with(copy -> copy.activation = Checks.present(given, "activation"));
  }

  public FrameOperator withLayout(Layout given) {
    return with(copy -> copy.layout = Checks.present(given, "layout"));
  }

  /** With {@code checkNow} it runs a job that checks the weights. Each query checks them anyway. */
  public Dataset<Row> transform(Dataset<Row> rows, boolean checkNow) {
    return new GroupedCall(this, rows).result(checkNow);
  }
}
