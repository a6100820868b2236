/* What the test doubles of CANN and CUDA share. They compute on the host and are never shipped. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define API __attribute__((visibility("default")))
#define DEVICES 8

/* Counts the call, and returns the code that a test has planted for it. */
#define ENTER()                     \
  do {                              \
    int planted = enter(__func__);  \
    if (planted) return planted;    \
  } while (0)

typedef enum { I8, I32, I64, F16, BF16, F32, F64, NO_TYPE } Type;
typedef enum { ON_DEVICE, PINNED, HANDLE } Kind;

/* A queued piece of work. It returns false if it must wait for a peer, and is then run again from its start. */
typedef bool (*Work)(void *arguments);
typedef struct Stream Stream;

extern _Thread_local int bound_device;
extern _Thread_local char recent_message[256];

void lock(void);
void unlock(void);
int enter(const char *function);
int refuse(int code, const char *why);

/* Records a call that real libraries may punish with a crash or wrong data. Tests expect none. */
int violate(int code, const char *why);
bool is_bound(void);

void *acquire(Kind kind, size_t bytes);
bool discard(Kind kind, void *object);
bool holds(Kind kind, const void *start, size_t bytes);
size_t free_bytes(void);
size_t total_bytes(void);

/* Queued work runs only while somebody waits for it, so a missing wait shows as wrong data. */
Stream *new_stream(void);
void enqueue(Stream *stream, Work work, const void *arguments, size_t bytes);
bool drain(Stream *stream, long millis);
bool is_empty(const Stream *stream);
void drop_work(Stream *stream);

size_t width(Type type);
double load(Type type, const void *data, size_t index);
void store(Type type, void *data, size_t index, double value);
