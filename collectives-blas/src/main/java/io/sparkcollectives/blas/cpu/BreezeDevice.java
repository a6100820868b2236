package io.sparkcollectives.blas.cpu;

import dev.ludovic.netlib.blas.BLAS;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Device;
import java.nio.Buffer;
import java.util.Optional;

/** The fallback: the BLAS that Breeze uses, which every Spark ships. 16-bit values are widened. */
final class BreezeDevice implements Device, Device.Blas {
  private final BLAS blas = BLAS.getInstance();
  private final ElementType type;

  private record HeapBuffer(Span span) implements Buffer {
    @Override
    public void close() {}
  }

  BreezeDevice(ElementType type) {
    this.type = Device.accumulatorOf(type);
  }

  @Override
  public Hardware kind() {
    return Hardware.FALLBACK;
  }

  @Override
  public String engine() {
    return "Breeze (" + blas.getClass().getSimpleName() + ")";
  }

  @Override
  public ElementType inputType() {
    return type;
  }

  @Override
  public Buffer allocate(ElementType elements, int count) {
    return new HeapBuffer(Span.allocate(elements, count));
  }

  /** BLAS is column-major, where the same memory reads as the transpose: yT = WT · xT. */
  @Override
  public MatMul prepare(Tensor weight, int typicalRows) {
    int k = weight.shape()[0];
    int n = weight.shape()[1];
    if (type == ElementType.FLOAT64) {
      double[] w = weight.toDoubleArray();
      return (x, rows, y, at) ->
          blas.dgemm("N", "N", n, rows, k, 1, w, 0, n, doubles(x), 0, k, 0, doubles(y), at, n);
    }
    float[] w = weight.toFloatArray();
    return (x, rows, y, at) ->
        blas.sgemm("N", "N", n, rows, k, 1, w, 0, n, floats(x), 0, k, 0, floats(y), at, n);
  }

  @Override
  public Optional<Blas> blas() {
    return type == ElementType.FLOAT64 ? Optional.of(this) : Optional.empty();
  }

  @Override
  public void multiply(Buffer a, Buffer b, Buffer c, int m, int k, int n) {
    blas.dgemm("N", "N", n, m, k, 1, doubles(b), n, doubles(a), k, 0, doubles(c), n);
  }

  @Override
  public void addCross(Buffer a, Buffer b, Buffer c, int m, int k, int n) {
    blas.dgemm("N", "T", n, m, k, 1, doubles(b), n, doubles(a), m, 1, doubles(c), n);
  }

  /** This BLAS has no syrk, so both triangles are computed. */
  @Override
  public void addSquare(Buffer a, Buffer c, int k, int n) {
    addCross(a, a, c, n, k, n);
  }

  private static double[] doubles(Buffer buffer) {
    return (double[]) buffer.span().compactArray();
  }

  private static float[] floats(Buffer buffer) {
    return (float[]) buffer.span().compactArray();
  }

  @Override
  public void close() {}
}
