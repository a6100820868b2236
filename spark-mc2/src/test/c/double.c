#include "double.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Object {
  struct Object *next;
  Kind kind;
  int device;
  char *start;
  size_t bytes;
} Object;

typedef struct Task {
  struct Task *next;
  Work work;
  void *arguments;
} Task;

struct Stream {
  Task *first;
};

typedef struct {
  char name[64];
  long calls, fail_at;
  int code;
} Tally;

_Thread_local int bound_device = -1;
_Thread_local char recent_message[256];

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static Object *objects;
static Tally tallies[128];
static char violation[256];
static size_t capacity = 1 << 30, used;
static Tally *stalled_for;
static long stalled_until;

void lock(void) { pthread_mutex_lock(&mutex); }

void unlock(void) { pthread_mutex_unlock(&mutex); }

static Tally *tally(const char *function) {
  lock();
  Tally *found = tallies;
  while (found->name[0] && strcmp(found->name, function)) found++;
  snprintf(found->name, sizeof found->name, "%s", function);
  unlock();
  return found;
}

int enter(const char *function) {
  lock();
  Tally *own = tally(function);
  int code = ++own->calls == own->fail_at ? refuse(own->code, "a planted fault") : 0;
  unlock();
  return code;
}

int refuse(int code, const char *why) {
  snprintf(recent_message, sizeof recent_message, "%s", why);
  return code;
}

int violate(int code, const char *why) {
  lock();
  snprintf(violation, sizeof violation, "%s", why);
  unlock();
  return refuse(code, why);
}

bool is_bound(void) { return bound_device >= 0 || violate(0, "a call from a thread with no device"); }

void *acquire(Kind kind, size_t bytes) {
  lock();
  char *start = NULL;
  if (kind != ON_DEVICE || bytes <= free_bytes()) {
    /* Fresh memory is full of NaN, so that reading it shows. */
    start = memset(malloc(bytes), kind == HANDLE ? 0 : 0xFF, bytes);
    Object *object = malloc(sizeof *object);
    *object = (Object){objects, kind, bound_device, start, bytes};
    objects = object;
    used += kind == ON_DEVICE ? bytes : 0;
  }
  unlock();
  return start;
}

bool discard(Kind kind, void *start) {
  lock();
  Object **link = &objects;
  while (*link && ((*link)->start != start || (*link)->kind != kind)) link = &(*link)->next;
  Object *object = *link;
  bool known = object != NULL;
  if (known) {
    *link = object->next;
    used -= kind == ON_DEVICE ? object->bytes : 0;
    free(object->start);
    free(object);
  } else {
    violate(0, "something was freed that does not exist");
  }
  unlock();
  return known;
}

bool holds(Kind kind, const void *pointer, size_t bytes) {
  const char *start = pointer;
  bool found = false;
  lock();
  for (Object *each = objects; each && !found; each = each->next) {
    found = each->kind == kind && each->start <= start && start + bytes <= each->start + each->bytes &&
            (kind != ON_DEVICE || each->device == bound_device);
  }
  unlock();
  return found || violate(0, "memory or a handle is out of bounds, freed, or of another kind or device");
}

size_t free_bytes(void) { return capacity - used; }

size_t total_bytes(void) { return capacity; }

Stream *new_stream(void) { return acquire(HANDLE, sizeof(Stream)); }

void enqueue(Stream *stream, Work work, const void *arguments, size_t bytes) {
  Task **link = &stream->first;
  while (*link) link = &(*link)->next;
  *link = malloc(sizeof **link);
  **link = (Task){NULL, work, memcpy(malloc(bytes), arguments, bytes)};
}

static void pop(Stream *stream) {
  Task *done = stream->first;
  stream->first = done->next;
  free(done->arguments);
  free(done);
}

static bool is_stalled(void) {
  lock();
  bool stalled = stalled_for && stalled_for->calls < stalled_until;
  unlock();
  return stalled;
}

bool drain(Stream *stream, long millis) {
  for (long waited = 0; stream->first && waited < millis;) {
    if (!is_stalled() && stream->first->work(stream->first->arguments)) {
      pop(stream);
    } else {
      usleep(1000);
      waited++;
    }
  }
  return is_empty(stream);
}

bool is_empty(const Stream *stream) { return !stream->first; }

void drop_work(Stream *stream) {
  while (stream->first) pop(stream);
}

size_t width(Type type) { return (size_t[]){1, 4, 8, 2, 2, 4, 8, 0}[type]; }

static double from_half(uint16_t bits, int fraction_bits) {
  int bias = (1 << (14 - fraction_bits)) - 1, exponent = (bits & 0x7FFF) >> fraction_bits;
  int fraction = bits & ((1 << fraction_bits) - 1);
  double size = exponent == 2 * bias + 1 ? (fraction ? NAN : INFINITY)
                : exponent ? ldexp(fraction + (1 << fraction_bits), exponent - bias - fraction_bits)
                           : ldexp(fraction, 1 - bias - fraction_bits);
  return bits >> 15 ? -size : size;
}

static uint16_t to_half(double value, int fraction_bits) {
  int bias = (1 << (14 - fraction_bits)) - 1, infinity = (2 * bias + 1) << fraction_bits;
  if (!isfinite(value)) return (value < 0) << 15 | infinity | (isnan(value) != 0);
  int exponent = value == 0 ? 1 - bias : (int)fmax(ilogb(value), 1 - bias);
  double steps = nearbyint(ldexp(fabs(value), fraction_bits - exponent));
  return (value < 0) << 15 | (int)fmin(ldexp(exponent + bias - 1, fraction_bits) + steps, infinity);
}

double load(Type type, const void *data, size_t index) {
  switch (type) {
    case I8: return ((const int8_t *)data)[index];
    case I32: return ((const int32_t *)data)[index];
    case I64: return (double)((const int64_t *)data)[index];
    case F16: return from_half(((const uint16_t *)data)[index], 10);
    case BF16: return from_half(((const uint16_t *)data)[index], 7);
    case F32: return ((const float *)data)[index];
    default: return ((const double *)data)[index];
  }
}

void store(Type type, void *data, size_t index, double value) {
  switch (type) {
    case I8: ((int8_t *)data)[index] = (int8_t)value; break;
    case I32: ((int32_t *)data)[index] = (int32_t)value; break;
    case I64: ((int64_t *)data)[index] = (int64_t)value; break;
    case F16: ((uint16_t *)data)[index] = to_half(value, 10); break;
    case BF16: ((uint16_t *)data)[index] = to_half(value, 7); break;
    case F32: ((float *)data)[index] = (float)value; break;
    default: ((double *)data)[index] = value;
  }
}

/* The tests' own controls. */

API void double_reset(size_t device_bytes) {
  lock();
  memset(tallies, 0, sizeof tallies);
  violation[0] = 0;
  stalled_for = NULL;
  capacity = device_bytes;
  unlock();
}

API long double_live(void) {
  long count = 0;
  lock();
  for (Object *each = objects; each; each = each->next) count++;
  unlock();
  return count;
}

API const char *double_violation(void) { return violation; }

API long double_calls(const char *function) { return tally(function)->calls; }

API void double_fail(const char *function, long call, int code) {
  tally(function)->fail_at = call;
  tally(function)->code = code;
}

/* No stream moves until the function has had so many calls. */
API void double_stall(const char *function, long calls) {
  lock();
  stalled_for = tally(function);
  stalled_until = calls;
  unlock();
}
