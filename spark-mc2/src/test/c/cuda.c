/* The part of the CUDA runtime and of cuBLAS that the back end calls. */
#include <limits.h>
#include <string.h>

#include "double.h"

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, OLD_DRIVER = 35, INVALID_DEVICE = 101 };
enum { BLAS_INVALID_VALUE = 7, BLAS_NOT_SUPPORTED = 15 };

typedef struct {
  void *to;
  const void *from;
  size_t bytes;
  bool to_device;
} Copy;

typedef struct {
  Stream *stream;
} Blas;

typedef struct {
  size_t m, n, k, lda, ldb, ldc;
  const void *a, *b;
  void *c;
  Type in, out;
  double alpha, beta;
} Gemm;

/* The newest release that the driver can run. The build defines this library's own RELEASE. */
static int driver = RELEASE;

API void double_driver(int release) { driver = release; }

API const char *cudaGetErrorString(int code) {
  if (code == OLD_DRIVER) return "the driver is too old";
  return code == OUT_OF_MEMORY ? "out of memory" : code == INVALID_DEVICE ? "invalid device ordinal" : recent_message;
}

API const char *cublasGetStatusString(int code) { return cudaGetErrorString(-code); }

API int cudaGetDeviceCount(int *count) {
  *count = DEVICES;
  return driver < RELEASE ? OLD_DRIVER : 0;
}

/* The GPU's compute capability, as 75 for 7.5. */
static int capability = 90;

API void double_capability(int given) { capability = given; }

API int cudaDeviceGetAttribute(int *value, int attribute, int device) {
  if (device < 0 || device >= DEVICES) return INVALID_DEVICE;
  if (attribute != 75 && attribute != 76) return INVALID_VALUE;
  *value = attribute == 75 ? capability / 10 : capability % 10;
  return 0;
}

API int cudaSetDevice(int device) {
  ENTER();
  if (driver < RELEASE) return OLD_DRIVER;
  if (device < 0 || device >= DEVICES) return INVALID_DEVICE;
  bound_device = device;
  return 0;
}

API int cudaMemGetInfo(size_t *available, size_t *total) {
  *available = free_bytes();
  *total = total_bytes();
  return 0;
}

API int cudaMalloc(void **memory, size_t bytes) {
  ENTER();
  return is_bound() && (*memory = acquire(ON_DEVICE, bytes)) ? 0 : OUT_OF_MEMORY;
}

API int cudaFree(void *memory) { return is_bound() && discard(ON_DEVICE, memory) ? 0 : INVALID_VALUE; }

API int cudaHostAlloc(void **memory, size_t bytes, unsigned flags) {
  ENTER();
  return is_bound() && flags < 8 && (*memory = acquire(PINNED, bytes)) ? 0 : INVALID_VALUE;
}

API int cudaFreeHost(void *memory) { return discard(PINNED, memory) ? 0 : INVALID_VALUE; }

API int cudaStreamCreateWithFlags(Stream **stream, unsigned flags) {
  ENTER();
  return is_bound() && flags < 2 && (*stream = new_stream()) ? 0 : INVALID_VALUE;
}

API int cudaStreamSynchronize(Stream *stream) {
  ENTER();
  return holds(HANDLE, stream, 1) && drain(stream, LONG_MAX) ? 0 : INVALID_VALUE;
}

API int cudaStreamDestroy(Stream *stream) {
  if (!is_empty(stream)) violate(0, "a stream was destroyed before its work had ended");
  return discard(HANDLE, stream) ? 0 : INVALID_VALUE;
}

/* Host memory must be pinned: a copy from pageable memory would work, but not overlap a product. */
static bool copy(void *arguments) {
  Copy *c = arguments;
  if (holds(c->to_device ? ON_DEVICE : PINNED, c->to, c->bytes) &&
      holds(c->to_device ? PINNED : ON_DEVICE, c->from, c->bytes)) {
    memcpy(c->to, c->from, c->bytes);
  }
  return true;
}

API int cudaMemcpyAsync(void *to, const void *from, size_t bytes, int kind, Stream *stream) {
  ENTER();
  if (!is_bound() || (kind != 1 && kind != 2) || !holds(HANDLE, stream, 1)) return INVALID_VALUE;
  enqueue(stream, copy, &(Copy){to, from, bytes, kind == 1}, sizeof(Copy));
  return 0;
}

API int cublasCreate_v2(Blas **handle) {
  ENTER();
  return is_bound() && (*handle = acquire(HANDLE, sizeof(Blas))) ? 0 : BLAS_INVALID_VALUE;
}

API int cublasDestroy_v2(Blas *handle) { return discard(HANDLE, handle) ? 0 : BLAS_INVALID_VALUE; }

API int cublasSetStream_v2(Blas *handle, Stream *stream) {
  handle->stream = stream;
  return 0;
}

static Type type_of(int code) { return code == 0 ? F32 : code == 1 ? F64 : code == 2 ? F16 : code == 14 ? BF16 : NO_TYPE; }

/* Multiplies column-major matrices, as cuBLAS does. */
static bool gemm(void *arguments) {
  Gemm *g = arguments;
  if (!holds(ON_DEVICE, g->a, g->lda * g->k * width(g->in)) || !holds(ON_DEVICE, g->b, g->ldb * g->n * width(g->in)) ||
      !holds(ON_DEVICE, g->c, g->ldc * g->n * width(g->out))) {
    return true;
  }
  for (size_t j = 0; j < g->n; j++) {
    for (size_t i = 0; i < g->m; i++) {
      double sum = 0;
      for (size_t l = 0; l < g->k; l++) sum += load(g->in, g->a, i + l * g->lda) * load(g->in, g->b, l + j * g->ldb);
      double before = g->beta == 0 ? 0 : g->beta * load(g->out, g->c, i + j * g->ldc);
      store(g->out, g->c, i + j * g->ldc, g->alpha * sum + before);
    }
  }
  return true;
}

API int cublasGemmEx(Blas *handle, int transpose_a, int transpose_b, int m, int n, int k, const void *alpha,
                     const void *a, int a_type, int lda, const void *b, int b_type, int ldb, const void *beta, void *c,
                     int c_type, int ldc, int compute, int algorithm) {
  ENTER();
  Type in = type_of(a_type), out = type_of(c_type), scale = in == F64 ? F64 : F32;
  if (!is_bound() || !handle->stream || m < 0 || n < 0 || k < 0 || lda < m || ldb < k || ldc < m) {
    return refuse(BLAS_INVALID_VALUE, "an unsupported value");
  }
  if (transpose_a || transpose_b || algorithm != -1 || in == NO_TYPE || a_type != b_type ||
      (out != scale && out != in) || compute != (in == F64 ? 70 : 68)) {
    return refuse(BLAS_NOT_SUPPORTED, "not supported");
  }
  Gemm work = {m, n, k, lda, ldb, ldc, a, b, c, in, out, load(scale, alpha, 0), load(scale, beta, 0)};
  enqueue(handle->stream, gemm, &work, sizeof work);
  return 0;
}
