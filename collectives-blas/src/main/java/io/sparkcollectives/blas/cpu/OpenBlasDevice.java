package io.sparkcollectives.blas.cpu;

import static org.bytedeco.openblas.global.openblas_nolapack.CblasColMajor;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasLower;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasNoTrans;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasNonUnit;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasRowMajor;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasTrans;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasUpper;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dgemm;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dsyrk;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dtrsv;

import com.sun.jna.Function;
import com.sun.jna.NativeLibrary;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Device;
import java.nio.Buffer;
import java.util.Optional;
import org.bytedeco.javacpp.DoublePointer;
import org.bytedeco.javacpp.Loader;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.openblas.global.openblas_nolapack;

/** Multiplies float64 on OpenBLAS. */
final class OpenBlasDevice implements Device, Device.Blas {
  private final NativeMemory buffers = new NativeMemory();

  /** Loads the library, and gives a device with which to try it. */
  static Device load() {
    Loader.load(openblas_nolapack.class);
    return new OpenBlasDevice(1);
  }

  OpenBlasDevice(int cores) {
    // The limit holds for the whole process, whose tasks all have the same number of cores.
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
        gemm(CblasNoTrans, x, copy, 0, doubles(y, yOffset), rows, k, n);
      }
    };
  }

  @Override
  public Optional<CrossProduct> crossProduct() {
    return Optional.of(
        (left, right, rows, side, y) -> {
          if (left.equals(right)) {
            syrk(CblasUpper, left, 0, y, rows, side);
          } else {
            gemm(CblasTrans, left, right, 0, doubles(y, 0), side, rows, side);
          }
        });
  }

  @Override
  public Optional<Blas> blas() {
    return Optional.of(this);
  }

  /** JavaCPP's binding of LAPACK is 24 MB, so JNA calls the one function that is needed. */
  @Override
  public Optional<Solver> solver() {
    Function factorize =
        NativeLibrary.getInstance("libopenblas.so.0").getFunction("LAPACKE_dpotrf_work");
    return Optional.of(
        (system, n) -> {
          DoublePointer a = doubles(system, 0);
          com.sun.jna.Pointer address =
              new com.sun.jna.Pointer(a.address() + a.position() * Double.BYTES);
          // The lower triangle by columns is the fastest of the four forms.
          if (factorize.invokeInt(new Object[] {CblasColMajor, (byte) 'L', n, address, n + 1})
              != 0) {
            return false;
          }
          DoublePointer b = doubles(system, n * (n + 1));
          cblas_dtrsv(CblasColMajor, CblasLower, CblasNoTrans, CblasNonUnit, n, a, n + 1, b, 1);
          cblas_dtrsv(CblasColMajor, CblasLower, CblasTrans, CblasNonUnit, n, a, n + 1, b, 1);
          return true;
        });
  }

  @Override
  public void multiply(Buffer a, Buffer b, Buffer c, int m, int k, int n) {
    gemm(CblasNoTrans, a, b, 0, doubles(c, 0), m, k, n);
  }

  @Override
  public void addCross(Buffer a, Buffer b, Buffer c, int m, int k, int n) {
    gemm(CblasTrans, a, b, 1, doubles(c, 0), m, k, n);
  }

  @Override
  public void addSquare(Buffer a, Buffer c, int k, int n) {
    syrk(CblasLower, a, 1, c, k, n);
  }

  /** One triangle of c = aᵀ·a + beta·c. */
  private static void syrk(int triangle, Buffer a, double beta, Buffer c, int k, int n) {
    cblas_dsyrk(
        CblasRowMajor, triangle, CblasTrans, n, k, 1, doubles(a, 0), n, beta, doubles(c, 0), n);
  }

  /** c = a·b + beta·c, where {@code transpose} says whether a is read transposed. */
  private static void gemm(
      int transpose, Buffer a, Buffer b, double beta, DoublePointer c, int m, int k, int n) {
    DoublePointer left = doubles(a, 0);
    int lda = transpose == CblasTrans ? m : k;
    cblas_dgemm(
        CblasRowMajor,
        transpose,
        CblasNoTrans,
        m,
        n,
        k,
        1,
        left,
        lda,
        doubles(b, 0),
        n,
        beta,
        c,
        n);
  }

  /** JavaCPP's cast keeps a pointer's position, which then counts doubles and not bytes. */
  private static DoublePointer doubles(Buffer buffer, int element) {
    Pointer bytes = NativeMemory.address(buffer, element);
    return new DoublePointer(bytes).position(bytes.position() / Double.BYTES);
  }

  @Override
  public void close() {
    buffers.close();
  }
}
