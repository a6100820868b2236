/* HCCL. Ranks leave copies of their data in their group, where the others pick them up. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cann.h"

enum { BAD_PARAMETER = 1, NOT_SUPPORTED = 5, ROOT_INFO_BYTES = 4108, MOST_GROUPS = 1 << 14, MOST_ITEMS = 32 };

typedef struct Message {
  struct Message *next;
  long number;
  int from, to;
  size_t bytes;
  char data[];
} Message;

struct Group {
  Comm *members[DEVICES];
  int devices[DEVICES];
  Message *messages;
  long sent[DEVICES][DEVICES], received[DEVICES][DEVICES];
};

typedef struct {
  Round round;
  const char *send;
  char *receive;
  size_t count;
  Type type;
  int op;
  bool scatters;
} Collective;

typedef struct {
  int kind;
  void *buffer;
  uint64_t count;
  int type;
  uint32_t peer;
} Item;

typedef struct {
  Comm *comm;
  uint32_t count;
  Item items[MOST_ITEMS];
  long numbers[MOST_ITEMS];
  bool posted;
} Batch;

/* Groups last until the process ends, so that a rank may leave before its peers have read. */
static Group *groups[MOST_GROUPS];
static int group_count;

static int servers = 1;
static Comm *fusing[DEVICES];
static int deterministic = -1;

/* Device d lies in server d % count. */
API void double_servers(int count) { servers = count; }

API int double_deterministic(void) { return deterministic; }

static Type type_of(int code) {
  static const Type types[] = {I8, NO_TYPE, I32, F16, F32, I64, NO_TYPE, NO_TYPE, NO_TYPE, NO_TYPE, F64, BF16};
  return 0 <= code && code < 12 ? types[code] : NO_TYPE;
}

API int HcclGetRootInfo(char *info) {
  ENTER();
  if (!is_bound()) return BAD_PARAMETER;
  lock();
  int id = group_count++;
  groups[id] = calloc(1, sizeof(Group));
  unlock();
  /* The group's number stands at the very end, so that the whole root info must travel. */
  memset(info, 0x5A, ROOT_INFO_BYTES);
  memcpy(info + ROOT_INFO_BYTES - sizeof id, &id, sizeof id);
  return 0;
}

API int HcclCommInitRootInfo(uint32_t size, const char *info, uint32_t rank, Comm **made) {
  ENTER();
  int id;
  memcpy(&id, info + ROOT_INFO_BYTES - sizeof id, sizeof id);
  if (!is_bound() || info[0] != 0x5A || rank >= size || size > DEVICES) return refuse(BAD_PARAMETER, "bad root info");
  /* HCCL reads its environment variables only once. */
  const char *order = getenv("HCCL_DETERMINISTIC");
  if (deterministic < 0) deterministic = order && strcmp(order, "false");
  Group *group = groups[id];
  if (__atomic_fetch_add(&group->devices[bound_device], 1, __ATOMIC_SEQ_CST)) {
    return refuse(BAD_PARAMETER, "two ranks have one device");
  }
  Comm *comm = acquire(HANDLE, sizeof *comm);
  *comm = (Comm){group, (int)rank, (int)size, 0, ""};
  snprintf(comm->name, sizeof comm->name, "group-%d", id);
  *made = group->members[bound_device] = comm;
  return 0;
}

API int HcclGetCommName(Comm *comm, char *name) {
  memcpy(name, comm->name, sizeof comm->name);
  return 0;
}

API int HcclCommDestroy(Comm *comm) {
  if (!is_bound()) return BAD_PARAMETER;
  comm->group->members[bound_device] = NULL;
  if (fusing[bound_device] == comm) fusing[bound_device] = NULL;
  return discard(HANDLE, comm) ? 0 : BAD_PARAMETER;
}

Comm *comm_named(const char *name) {
  int id;
  return sscanf(name, "group-%d", &id) == 1 && id < group_count ? groups[id]->members[bound_device] : NULL;
}

bool can_fuse(Comm *comm) {
  if (is_a3()) return true;
  for (int device = 0; device < DEVICES; device++) {
    if (comm->group->devices[device] && device % servers != bound_device % servers) return false;
  }
  if (!fusing[bound_device]) fusing[bound_device] = comm;
  return fusing[bound_device] == comm;
}

/* Leaves a copy of the data for rank `to`, or for all ranks if `to` is -1. */
static void post(Comm *comm, long number, int to, const void *data, size_t bytes) {
  Message *message = malloc(sizeof *message + bytes);
  memcpy(message->data, data, bytes);
  lock();
  message->next = comm->group->messages;
  message->number = number;
  message->from = comm->rank;
  message->to = to;
  message->bytes = bytes;
  comm->group->messages = message;
  unlock();
}

static const void *find(Comm *comm, long number, int from, int to, size_t bytes) {
  lock();
  Message *each = comm->group->messages;
  while (each && (each->number != number || each->from != from || each->to != to)) each = each->next;
  unlock();
  if (each && each->bytes != bytes) violate(0, "the ranks disagree about a size");
  return each && each->bytes == bytes ? each->data : NULL;
}

Round next_round(Comm *comm) { return (Round){comm, comm->calls++, false}; }

bool share(Round *round, const void *data, size_t bytes, const void **all) {
  if (!round->posted) post(round->comm, round->number, -1, data, bytes);
  round->posted = true;
  for (int rank = 0; rank < round->comm->size; rank++) {
    if (!(all[rank] = find(round->comm, round->number, rank, -1, bytes))) return false;
  }
  return true;
}

static double combine(int op, double a, double b) { return op == 0 ? a + b : op == 1 ? a * b : op == 2 ? fmax(a, b) : fmin(a, b); }

/* Each rank takes `count` elements of everybody's, and reduces them or, without an operator, joins them. */
static bool collective(void *arguments) {
  Collective *c = arguments;
  const void *all[DEVICES];
  size_t size = c->round.comm->size, block = c->count * width(c->type), first = c->scatters ? c->round.comm->rank * c->count : 0;
  size_t sent = c->scatters ? size * block : block;
  if (!holds(ON_DEVICE, c->send, sent) || !holds(ON_DEVICE, c->receive, c->op < 0 ? size * block : block)) return true;
  if (!share(&c->round, c->send, sent, all)) return false;
  for (size_t rank = 0; c->op < 0 && rank < size; rank++) {
    memcpy(c->receive + rank * block, (const char *)all[rank] + first * width(c->type), block);
  }
  for (size_t i = 0; c->op >= 0 && i < c->count; i++) {
    double value = load(c->type, all[0], first + i);
    for (size_t rank = 1; rank < size; rank++) value = combine(c->op, value, load(c->type, all[rank], first + i));
    store(c->type, c->receive, i, value);
  }
  return true;
}

static int start(void *send, void *receive, uint64_t count, int type, int op, bool scatters, Comm *comm, Stream *stream) {
  if (!is_bound() || !holds(HANDLE, comm, 1) || count == 0 || type_of(type) == NO_TYPE || op > 3) return BAD_PARAMETER;
  if (op >= 0 && type_of(type) == F64) return refuse(NOT_SUPPORTED, "float64 cannot be reduced");
  if (op == 1 && type_of(type) == BF16) return refuse(NOT_SUPPORTED, "bfloat16 has no product");
  Collective work = {next_round(comm), send, receive, count, type_of(type), op, scatters};
  enqueue(stream, collective, &work, sizeof work);
  return 0;
}

API int HcclAllReduce(void *send, void *receive, uint64_t count, int type, int op, Comm *comm, Stream *stream) {
  ENTER();
  return start(send, receive, count, type, op, false, comm, stream);
}

API int HcclReduceScatter(void *send, void *receive, uint64_t count, int type, int op, Comm *comm, Stream *stream) {
  ENTER();
  return start(send, receive, count, type, op, true, comm, stream);
}

API int HcclAllGather(void *send, void *receive, uint64_t count, int type, Comm *comm, Stream *stream) {
  ENTER();
  return start(send, receive, count, type, -1, false, comm, stream);
}

API int HcclAlltoAll(void *send, uint64_t count, int type, void *receive, uint64_t receive_count, int receive_type,
                     Comm *comm, Stream *stream) {
  ENTER();
  return count != receive_count || type != receive_type ? BAD_PARAMETER : start(send, receive, count, type, -1, true, comm, stream);
}

static bool transfer(void *arguments) {
  Batch *b = arguments;
  bool complete = true;
  for (uint32_t i = 0; i < b->count; i++) {
    Item *item = &b->items[i];
    size_t bytes = item->count * width(type_of(item->type));
    if (!holds(ON_DEVICE, item->buffer, bytes)) return true;
    if (item->kind == 0 && !b->posted) post(b->comm, b->numbers[i], item->peer, item->buffer, bytes);
    const void *arrived = item->kind == 1 ? find(b->comm, b->numbers[i], item->peer, b->comm->rank, bytes) : NULL;
    if (arrived) memcpy(item->buffer, arrived, bytes);
    complete &= item->kind == 0 || arrived;
  }
  b->posted = true;
  return complete;
}

API int HcclBatchSendRecv(const Item *items, uint32_t count, Comm *comm, Stream *stream) {
  ENTER();
  if (!is_bound() || count == 0 || count > MOST_ITEMS) return BAD_PARAMETER;
  Batch work = {.comm = comm, .count = count};
  for (uint32_t i = 0; i < count; i++) {
    Item item = work.items[i] = items[i];
    if (item.kind >> 1 || item.peer >= (uint32_t)comm->size || type_of(item.type) == NO_TYPE) return BAD_PARAMETER;
    work.numbers[i] = (item.kind ? comm->group->received : comm->group->sent)[comm->rank][item.peer]++;
  }
  enqueue(stream, transfer, &work, sizeof work);
  return 0;
}
