/* Shared by the parts of CANN's double. All ranks are threads of one process. */
#include "double.h"

enum { INVALID = 100000, NO_DEVICE = 107002, NULL_ARGUMENT = 161001, BAD_ARGUMENT = 161002, NO_KERNELS = 561107 };

typedef struct {
  int rank;
  int64_t dims[6];
  Type type;
  void *data;
} Tensor;

typedef struct {
  uint64_t count;
  Tensor *items[];
} TensorList;

typedef struct Group Group;

typedef struct {
  Group *group;
  int rank, size;
  long calls;
  char name[128];
} Comm;

/* One rank's part in one collective call. */
typedef struct {
  Comm *comm;
  long number;
  bool posted;
} Round;

bool is_a3(void);
bool is_first_generation(void);
size_t elements(const Tensor *tensor);
Comm *comm_named(const char *name);

/* Whether a fused operator may use the communicator. An A2 chip allows only one, within its server. */
bool can_fuse(Comm *comm);
Round next_round(Comm *comm);

/* Posts a copy of this rank's bytes once. Returns true, and fills `all`, when every rank has posted. */
bool share(Round *round, const void *data, size_t bytes, const void **all);
