package io.sparkcollectives.mc2;

/** The function that an operator applies to each value v of its product, after the bias. */
public enum Activation {
  NONE,
  /** The tanh form: {@code v / 2 · (1 + tanh(sqrt(2 / π) · (v + 0.044715 v³)))}. */
  GELU,
  /** {@code v / (1 + exp(-v))}. */
  SILU,
  RELU,
  /** {@code v / (1 + exp(-1.702 v))}. */
  FAST_GELU
}
