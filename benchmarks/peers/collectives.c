/* MPI's side of CollectiveCase.java. Each argument is call:bytes:samples:calls; it prints a median for each. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;

static float input(int of_rank, long i) { return (float)(i % 7 + of_rank); }

static float sum(long i) { return (float)(size * (i % 7) + size * (size - 1) / 2); }

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void call(const char *name, float *data, float *out, int n) {
  int block = n / size;
  if (!strcmp(name, "allReduce")) {
    MPI_Allreduce(MPI_IN_PLACE, data, n, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  } else if (!strcmp(name, "reduceScatter")) {
    MPI_Reduce_scatter_block(data, out, block, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  } else if (!strcmp(name, "allGather")) {
    MPI_Allgather(data, block, MPI_FLOAT, out, block, MPI_FLOAT, MPI_COMM_WORLD);
  } else {
    MPI_Alltoall(data, block, MPI_FLOAT, out, block, MPI_FLOAT, MPI_COMM_WORLD);
  }
}

static int is_right(const char *name, const float *data, const float *out, int n, int calls) {
  int block = n / size, right = 1;
  if (!strcmp(name, "allReduce")) {
    float growth = 1;
    for (int i = 1; i < calls; i++) growth *= size;
    for (long i = 0; i < n; i++) right &= data[i] == sum(i) * growth;
  } else if (!strcmp(name, "reduceScatter")) {
    for (long i = 0; i < block; i++) right &= out[i] == sum((long)rank * block + i);
  } else {
    long first = strcmp(name, "allGather") ? (long)rank * block : 0;
    for (long i = 0; i < n; i++) right &= out[i] == input(i / block, first + i % block);
  }
  return right;
}

static double measure(const char *name, int n, int samples, int calls) {
  float *data = malloc(n * sizeof(float)), *out = calloc(n, sizeof(float));
  double *seconds = malloc(samples * sizeof(double));
  for (int sample = -samples / 2; sample < samples; sample++) {
    for (long i = 0; i < n; i++) data[i] = input(rank, i);
    MPI_Barrier(MPI_COMM_WORLD);
    double started = MPI_Wtime();
    for (int i = 0; i < calls; i++) call(name, data, out, n);
    double took = (MPI_Wtime() - started) / calls;
    MPI_Allreduce(&took, &seconds[sample < 0 ? 0 : sample], 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (!is_right(name, data, out, n, calls)) MPI_Abort(MPI_COMM_WORLD, 1);
  }
  qsort(seconds, samples, sizeof(double), ascending);
  double median = seconds[samples / 2];
  free(data);
  free(out);
  free(seconds);
  return median;
}

int main(int count, char **arguments) {
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 1; i < count; i++) {
    char name[32];
    int bytes, samples, calls;
    if (sscanf(arguments[i], "%31[^:]:%d:%d:%d", name, &bytes, &samples, &calls) != 4) {
      MPI_Abort(MPI_COMM_WORLD, 2);
    }
    double median = measure(name, bytes / sizeof(float), samples, calls);
    if (rank == 0) printf("seconds %.9f\n", median);
  }
  return MPI_Finalize();
}
