package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Span;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.OperatorSpec;
import java.util.Objects;

/** Takes one tile of rows through an expert, in the three steps that the tile loop keeps apart. */
final class ExpertStages {
  private final Workspace space;
  private final ActivationKernel silu = new ActivationKernel(OperatorSpec.FusedActivation.SILU);

  ExpertStages(Workspace space) {
    this.space = space;
  }

  /** Starts the expert's first matmul, which is its only one unless it is gated. */
  void startUp(Experts.PreparedExpert expert, Device.Buffer x, int rows, int slot) {
    int n = expert.first().n();
    Device.Buffer y =
        expert.down() == null ? space.product(slot, rows, n) : space.briefProduct(slot, rows, n);
    expert.first().product().run(x, rows, y, 0);
  }

  /** For a gated expert, applies the gate and starts the second matmul. */
  void startDown(Experts.PreparedExpert expert, int rows, int slot) {
    PreparedLayer down = expert.down();
    if (down == null) {
      return;
    }
    int band = down.k();
    Span both = space.briefProduct(slot, rows, 2 * band).span();
    Device.Buffer inner = space.input("inner", slot, rows, band);
    Span gated = inner.span();
    for (int row = 0; row < rows; row++) {
      silu.apply(
          both.slice(2 * row * band, band),
          both.slice((2 * row + 1) * band, band),
          gated.slice(row * band, band));
    }
    space.multiply(inner, rows, down, slot);
  }

  /** Returns the slot's final product, with the bias added. */
  Span finish(Experts.PreparedExpert expert, int rows, int slot) {
    return Span.of(
        space.finishProduct(slot, rows, Objects.requireNonNullElse(expert.down(), expert.first())));
  }
}
