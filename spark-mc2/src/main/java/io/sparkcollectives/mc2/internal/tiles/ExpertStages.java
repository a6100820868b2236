package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Span;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.mc2.Activation;
import java.util.Objects;

/** Takes one tile of rows through an expert, in the three steps that the tile loop keeps apart. */
final class ExpertStages {
  private final Workspace space;
  private final Activations silu = new Activations(Activation.SILU);

  ExpertStages(Workspace space) {
    this.space = space;
  }

  void first(Experts.Expert expert, Device.Buffer x, int rows, int slot) {
    int n = expert.first().n();
    expert
        .first()
        .product()
        .run(
            x,
            rows,
            expert.down() == null
                ? space.product(slot, rows, n)
                : space.briefProduct(slot, rows, n),
            0);
  }

  void second(Experts.Expert expert, int rows, int slot) {
    Layer down = expert.down();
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
    down.product().run(inner, rows, space.product(slot, rows, down.n()), 0);
  }

  /** The slot's product, with its bias. */
  Span finish(Experts.Expert expert, int rows, int slot) {
    return Span.of(
        space.finishProduct(slot, rows, Objects.requireNonNullElse(expert.down(), expert.first())));
  }
}
