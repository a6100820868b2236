package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import org.jspecify.annotations.Nullable;

/** An immutable description of an operator that needs only a weight and perhaps a bias. */
public final class OperatorBuilder<O> {
  interface Factory<O> {
    O create(Communicator comm, Tensor weight, @Nullable Tensor bias);
  }

  private final Factory<O> factory;
  private final Communicator comm;
  private final @Nullable Tensor weight;
  private final @Nullable Tensor bias;

  OperatorBuilder(Factory<O> factory, Communicator comm) {
    this(factory, Checks.present(comm, "comm"), null, null);
  }

  private OperatorBuilder(
      Factory<O> factory, Communicator comm, @Nullable Tensor weight, @Nullable Tensor bias) {
    this.factory = factory;
    this.comm = comm;
    this.weight = weight;
    this.bias = bias;
  }

  /** Of a floating type, which x and y then have too. The operator gives its shape. */
  public OperatorBuilder<O> weight(Tensor weight) {
    return new OperatorBuilder<>(factory, comm, Checks.present(weight, "weight"), bias);
  }

  /** FLOAT32 for a BFLOAT16 weight, else of its type. Null means none. */
  public OperatorBuilder<O> bias(@Nullable Tensor bias) {
    return new OperatorBuilder<>(factory, comm, weight, bias);
  }

  /** Copies the weight and bias into the engine's layout. All ranks must call it. */
  public O prepare() {
    return factory.create(comm, Checks.present(weight, "weight"), bias);
  }
}
