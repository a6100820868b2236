package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Span;
import io.sparkcollectives.blas.Device;
import org.jspecify.annotations.Nullable;

/** A weight on its device, and its bias in the accumulator's type. */
public record PreparedLayer(int k, int n, Device.MatMul product, @Nullable Span bias) {}
