package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.spi.Tensors;

/** A weight that stays on the heap. Each matmul passes it through the engine in slices. */
record HeapWeight(Device device, Tensor weight) implements Device.MatMul {
  private static final int SLICE_ELEMENTS = 1 << 20;

  @Override
  public void run(Device.Buffer x, int rows, Device.Buffer y, int at) {
    int k = weight.shape()[0];
    int n = weight.shape()[1];
    int maxWidth = Math.max(1, Math.min(n, SLICE_ELEMENTS / k));
    Span slice = Span.allocate(weight.elementType(), k * maxWidth);
    try (Device.Buffer part = device.allocate(y.span().type(), rows * maxWidth)) {
      for (int first = 0, width; first < n; first += width) {
        width = Math.min(maxWidth, n - first);
        Tensors.copyRows(Span.of(weight), first, n, slice, 0, width, k, width);
        try (Device.MatMul product =
            device.prepare(slice.slice(0, k * width).asTensor(k, width), Workspace.MAX_ROWS)) {
          product.run(x, rows, part, 0);
        }
        Tensors.copyRows(part.span(), 0, width, y.span(), at + first, n, rows, width);
      }
    }
  }
}
