/* CANN's runtime and tensor descriptors. */
#include <stdio.h>
#include <string.h>

#include "cann.h"

static char chip[32] = "Ascend910B4";
static bool initialised;
static char dealt[DEVICES + 1];
static size_t bindings;
static _Thread_local int address;
static _Thread_local void *binding;
static _Thread_local char last_read[256];

API void double_chip(const char *name) { snprintf(chip, sizeof chip, "%s", name); }

bool is_a3(void) { return !strncmp(chip, "Ascend910_93", 12); }

bool is_first_generation(void) { return !strcmp(chip, "Ascend910A"); }

/* Threads get these physical devices in turn, whatever their addresses, as processes that see different ones do. */
API void double_deal(const char *digits) { snprintf(dealt, sizeof dealt, "%s", digits); }

API const char *aclrtGetSocName(void) { return chip; }

API const char *aclGetRecentErrMsg(void) {
  strcpy(last_read, recent_message);
  recent_message[0] = 0;
  return last_read[0] ? last_read : NULL;
}

API int aclInit(const char *config) {
  ENTER();
  if (config) return INVALID;
  return __atomic_exchange_n(&initialised, true, __ATOMIC_SEQ_CST) ? refuse(100002, "initialised twice") : 0;
}

API int aclrtGetDeviceCount(uint32_t *count) {
  *count = DEVICES;
  return 0;
}

/* A thread's binding to a device counts as an object, so that one that is never reset is a leak. */
API int aclrtSetDevice(int32_t device) {
  ENTER();
  if (!initialised || device < 0 || device >= DEVICES) return refuse(107001, "no such device");
  address = device;
  bound_device = dealt[0] ? dealt[__atomic_fetch_add(&bindings, 1, __ATOMIC_SEQ_CST) % strlen(dealt)] - '0' : device;
  binding = acquire(HANDLE, 1);
  return 0;
}

#ifndef OLD_RELEASE
API int aclrtGetPhyDevIdByUserDevId(int32_t device, int32_t *physical) {
  *physical = bound_device;
  return is_bound() && device == address ? 0 : NO_DEVICE;
}
#endif

API int aclrtResetDevice(int32_t device) {
  if (!is_bound() || device != address) return violate(NO_DEVICE, "another device was reset");
  discard(HANDLE, binding);
  bound_device = -1;
  return 0;
}

API int aclrtCreateStream(Stream **stream) {
  ENTER();
  return is_bound() && (*stream = new_stream()) ? 0 : NO_DEVICE;
}

API int aclrtDestroyStreamForce(Stream *stream) {
  drop_work(stream);
  return is_bound() && discard(HANDLE, stream) ? 0 : NO_DEVICE;
}

API int aclrtDestroyStream(Stream *stream) {
  if (!is_empty(stream)) violate(0, "aclrtDestroyStream would wait for work that may never end");
  return aclrtDestroyStreamForce(stream);
}

API int aclrtSynchronizeStreamWithTimeout(Stream *stream, int32_t millis) {
  ENTER();
  if (!is_bound() || !holds(HANDLE, stream, 1)) return NO_DEVICE;
  return drain(stream, millis) ? 0 : violate(507046, "a timed wait expired, which CANN logs as a fault");
}

API int aclrtStreamQuery(Stream *stream, int *pending) {
  ENTER();
  if (!is_bound() || !holds(HANDLE, stream, 1)) return NO_DEVICE;
  *pending = !drain(stream, 1);
  return 0;
}

API int aclrtMalloc(void **memory, size_t bytes, int policy) {
  ENTER();
  if (!is_bound()) return NO_DEVICE;
  if (bytes == 0 || policy != 0) return refuse(INVALID, "the size is 0");
  return (*memory = acquire(ON_DEVICE, bytes)) ? 0 : refuse(207001, "out of memory");
}

API int aclrtFree(void *memory) { return is_bound() && discard(ON_DEVICE, memory) ? 0 : INVALID; }

API int aclrtMemcpy(void *to, size_t room, const void *from, size_t bytes, int kind) {
  ENTER();
  if (!is_bound()) return NO_DEVICE;
  if (bytes > room || (kind != 1 && kind != 2) || !holds(ON_DEVICE, kind == 1 ? to : from, bytes)) return INVALID;
  memcpy(to, from, bytes);
  return 0;
}

size_t elements(const Tensor *tensor) {
  size_t count = 1;
  for (int axis = 0; axis < tensor->rank; axis++) count *= tensor->dims[axis];
  return count;
}

API Tensor *aclCreateTensor(const int64_t *dims, uint64_t rank, int type, const int64_t *strides, int64_t offset,
                            int format, const int64_t *storage, uint64_t storage_rank, void *data) {
  Tensor made = {(int)rank, {0}, type == 0 ? F32 : type == 1 ? F16 : type == 27 ? BF16 : NO_TYPE, data};
  bool valid = !enter(__func__) && rank <= 6 && storage_rank == rank && offset == 0 && format == 2 && made.type != NO_TYPE;
  for (int64_t axis = made.rank - 1, stride = 1; valid && axis >= 0; stride *= dims[axis--]) {
    made.dims[axis] = dims[axis];
    valid = strides[axis] == stride && storage[axis] == dims[axis];
  }
  if (!valid || !holds(ON_DEVICE, data, elements(&made) * width(made.type))) return NULL;
  return memcpy(acquire(HANDLE, sizeof made), &made, sizeof made);
}

API int aclDestroyTensor(Tensor *tensor) { return discard(HANDLE, tensor) ? 0 : INVALID; }

API TensorList *aclCreateTensorList(Tensor **tensors, uint64_t count) {
  if (enter(__func__)) return NULL;
  TensorList *list = acquire(HANDLE, sizeof *list + count * sizeof *tensors);
  list->count = count;
  memcpy(list->items, tensors, count * sizeof *tensors);
  return list;
}

API int aclDestroyTensorList(TensorList *list) {
  for (uint64_t i = 0; i < list->count; i++) aclDestroyTensor(list->items[i]);
  return discard(HANDLE, list) ? 0 : INVALID;
}
