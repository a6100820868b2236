package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.arguments.ImmutableBuilder;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/** An immutable description of an operator that needs only a weight and perhaps a bias. */
public final class OperatorBuilder<O> extends ImmutableBuilder<OperatorBuilder<O>> {
  private final BiFunction<Tensor, @Nullable Tensor, O> factory;
  private @Nullable Tensor weight;
  private @Nullable Tensor bias;

  OperatorBuilder(Communicator comm, BiFunction<Tensor, @Nullable Tensor, O> factory) {
    Checks.present(comm, "comm");
    this.factory = factory;
  }

  /** Sets the weight, whose floating type x and y share. The operator documents its shape. */
  public OperatorBuilder<O> weight(Tensor weight) {
    return with(copy -> copy.weight = Checks.present(weight, "weight"));
  }

  /** Sets the bias, or null for none: FLOAT32 for a BFLOAT16 weight, else of the weight's type. */
  public OperatorBuilder<O> bias(@Nullable Tensor bias) {
    return with(copy -> copy.bias = bias);
  }

  /** Copies the weight and bias into the engine's layout. All ranks must call it. */
  public O prepare() {
    return factory.apply(Checks.present(weight, "weight"), bias);
  }
}
