package io.sparkcollectives.blas;

import static org.bytedeco.openblas.global.openblas_nolapack.CblasLower;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasNoTrans;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasRowMajor;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasTrans;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasUpper;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dgemm;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dsyrk;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import java.nio.Buffer;
import java.util.Optional;
import org.bytedeco.javacpp.DoublePointer;
import org.bytedeco.javacpp.Loader;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.openblas.global.openblas_nolapack;

/** float64 on OpenBLAS. */
public final class OpenBlas implements Device, Device.Blas {
  private final NativeMemory buffers = new NativeMemory();

  public static void load() {
    Loader.load(openblas_nolapack.class);
  }

  public OpenBlas(int cores) {
    // The limit is one for the process, whose tasks all have as many cores.
    openblas_nolapack.blas_set_num_threads(cores);
  }

  @Override
  public String engine() {
    return "OpenBLAS";
  }

  @Override
  public ElementType inputType() {
    return ElementType.FLOAT64;
  }

  @Override
  public Buffer allocate(ElementType type, int count) {
    return buffers.zeros(type, count);
  }

  @Override
  public MatMul prepare(Tensor weight, int typicalRows) {
    int k = weight.shape()[0];
    int n = weight.shape()[1];
    Buffer copy = buffers.copyOf(Span.of(weight), ElementType.FLOAT64);
    return new MatMul() {
      @Override
      public void close() {
        copy.close();
      }

      @Override
      public void run(Buffer x, int rows, Buffer y, int yOffset) {
        gemm(CblasNoTrans, doubles(x, 0), doubles(copy, 0), 0, doubles(y, yOffset), rows, k, n);
      }
    };
  }

  @Override
  public Optional<CrossProduct> crossProduct() {
    return Optional.of(
        (left, right, rows, side, y) -> {
          if (left.equals(right)) {
            cblas_dsyrk(
                CblasRowMajor,
                CblasUpper,
                CblasTrans,
                side,
                rows,
                1,
                doubles(left, 0),
                side,
                0,
                doubles(y, 0),
                side);
          } else {
            gemm(
                CblasTrans,
                doubles(left, 0),
                doubles(right, 0),
                0,
                doubles(y, 0),
                side,
                rows,
                side);
          }
        });
  }

  @Override
  public Optional<Blas> blas() {
    return Optional.of(this);
  }

  @Override
  public void multiply(Buffer a, Buffer b, Buffer c, int m, int k, int n) {
    gemm(CblasNoTrans, doubles(a, 0), doubles(b, 0), 0, doubles(c, 0), m, k, n);
  }

  @Override
  public void addCross(Buffer a, Buffer b, Buffer c, int m, int k, int n) {
    gemm(CblasTrans, doubles(a, 0), doubles(b, 0), 1, doubles(c, 0), m, k, n);
  }

  @Override
  public void addSquare(Buffer a, Buffer c, int k, int n) {
    cblas_dsyrk(
        CblasRowMajor, CblasLower, CblasTrans, n, k, 1, doubles(a, 0), n, 1, doubles(c, 0), n);
  }

  /** c = a·b + beta·c, where a is read transposed or not. */
  private static void gemm(
      int transpose,
      DoublePointer a,
      DoublePointer b,
      double beta,
      DoublePointer c,
      int m,
      int k,
      int n) {
    int stride = transpose == CblasTrans ? m : k;
    cblas_dgemm(CblasRowMajor, transpose, CblasNoTrans, m, n, k, 1, a, stride, b, n, beta, c, n);
  }

  /** A cast keeps the position as a number, though it then counts doubles and not bytes. */
  private static DoublePointer doubles(Buffer buffer, int element) {
    Pointer bytes = NativeMemory.address(buffer, element);
    return new DoublePointer(bytes).position(bytes.position() / Double.BYTES);
  }

  @Override
  public void close() {
    buffers.close();
  }
}
