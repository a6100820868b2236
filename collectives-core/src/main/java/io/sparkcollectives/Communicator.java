package io.sparkcollectives;

import java.io.Serializable;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One rank's end of a group of ranks. Every rank must make the same collective calls in the same
 * order, from one thread at a time, and unless a call says otherwise with tensors of one type and
 * shape. Tensors are split and joined along axis 0, and counts are rows.
 *
 * <p>A bad argument throws {@link IllegalArgumentException} before anything is sent. Any other
 * failure throws {@link CollectiveException} on every rank: at its current call, at its next, or
 * when it returns.
 *
 * <p>Users do not implement this interface; later releases may add to it.
 */
public interface Communicator {
  int rank();

  int size();

  /**
   * A view whose collectives use one algorithm; one that a call lacks is an error at that call.
   * Plugged-in functions stay, and are given a communicator with that algorithm.
   */
  Communicator using(Algorithm algorithm);

  /**
   * A view whose reduceScatter and allGather are the given functions, and whose allReduce is the
   * first followed by the second. These three then have no non-blocking form.
   */
  Communicator using(ReduceScatter reduceScatter, AllGather allGather);

  /** The same calls, returning at once with a future. */
  AsyncCommunicator async();

  /**
   * Groups the ranks that give the same color, ordered by key and then by rank. The new group's
   * connections stay open until the gang ends, so split once and not in a loop. It keeps plugged-in
   * functions and HCCL, but not a forced algorithm.
   */
  Communicator split(int color, int key);

  /**
   * Zeros outside the heap, under 2 GiB. Ranks of one host reduce and exchange such a tensor where
   * it lies, and sockets read and write it without a copy. Every call takes it, also beside heap
   * tensors of this or another rank. This is not a collective call.
   *
   * <p>It is in shared memory while that has room, and else in private memory. It stays valid after
   * the gang, and the garbage collector frees it. Allocating is slow, so reuse the tensor.
   */
  Tensor allocate(ElementType type, int... shape);

  /** Reduces in place. Every rank gets the same bits. */
  void allReduce(Tensor data, ReduceOp op);

  /** Like {@link #allReduce}, but leaves {@code data} unchanged. */
  void allReduceInto(Tensor data, ReduceOp op, Tensor out);

  /**
   * Reduces sparse vectors of one length with a built-in reducer. Only non-zeros travel, except for
   * stretches that are cheaper dense. The result lists no zeros.
   */
  SparseTensor allReduceSparse(SparseTensor data, ReduceOp op);

  /**
   * Gives each rank its block of the reduction; the first {@code rows % size} ranks get one more
   * row. Leaves {@code data} unchanged.
   */
  Tensor reduceScatter(Tensor data, ReduceOp op);

  /** Gives rank r {@code counts[r]} rows of the reduction. Leaves {@code data} unchanged. */
  Tensor reduceScatter(Tensor data, ReduceOp op, int[] counts);

  /** {@code out} may be this rank's own block of {@code data}, but no other part of it. */
  void reduceScatterInto(Tensor data, ReduceOp op, Tensor out);

  void reduceScatterInto(Tensor data, ReduceOp op, int[] counts, Tensor out);

  /** Joins tensors of equal shape in rank order. */
  Tensor allGather(Tensor mine);

  /** {@code mine} may be this rank's own block of {@code out}, but no other part of it. */
  void allGatherInto(Tensor mine, Tensor out);

  /** Every rank's tensor, in rank order. They have one type and any shapes. */
  List<Tensor> allGatherV(Tensor mine);

  /** Joins {@code counts[r]} rows from each rank r. Saves the round that exchanges shapes. */
  void allGatherVInto(Tensor mine, int[] counts, Tensor out);

  /**
   * Sends the r-th of {@code size} equal blocks to rank r, and joins what arrives in rank order.
   */
  Tensor allToAll(Tensor data);

  void allToAllInto(Tensor data, Tensor out);

  /** Sends {@code parts.get(r)} to rank r; gives what each rank sent here. One type, any shapes. */
  List<Tensor> allToAllV(List<Tensor> parts);

  /** Sends {@code sendCounts[r]} rows to rank r, and takes {@code receiveCounts[r]} from it. */
  void allToAllVInto(Tensor data, int[] sendCounts, Tensor out, int[] receiveCounts);

  /** Fills every rank's tensor from the root's. */
  void broadcast(Tensor data, int root);

  /** Broadcasts from the topology's root, along its edges in reverse. */
  void broadcast(Tensor data, Topology topology);

  /** Reduces in place at the root. The other ranks' tensors are unchanged. */
  void reduce(Tensor data, ReduceOp op, int root);

  /** Reduces along the topology, in place at its root. The other ranks' tensors are unchanged. */
  void reduce(Tensor data, ReduceOp op, Topology topology);

  /** Joins tensors of equal shape at the root. The other ranks get a tensor with no rows. */
  Tensor gather(Tensor mine, int root);

  /** Only the root needs {@code out}. */
  void gatherInto(Tensor mine, int root, @Nullable Tensor out);

  /** Splits the root's tensor as {@link #reduceScatter} does. Only the root needs {@code data}. */
  Tensor scatter(@Nullable Tensor data, int root);

  void scatterInto(@Nullable Tensor data, int root, Tensor out);

  /** Replaces rank r's tensor by the reduction over ranks 0 to r. */
  void scan(Tensor data, ReduceOp op);

  /** Returns when every rank has called it. */
  void barrier();

  /**
   * Returns when {@code data} may be changed, which for a large tensor is only once the peer
   * receives it. Messages from one rank to another arrive in the order in which they were sent.
   */
  default void send(Tensor data, int peer) {
    batchSendRecv(List.of(Transfer.send(data, peer)));
  }

  /** Fills {@code data}, which must have the type and size of the tensor that is sent. */
  default void receive(Tensor data, int peer) {
    batchSendRecv(List.of(Transfer.receive(data, peer)));
  }

  /** Runs all transfers at once, so that no order or size of them can deadlock. */
  void batchSendRecv(List<Transfer> transfers);

  /** Gives every rank the root's object, through Kryo. The other ranks' values are ignored. */
  <T> T broadcastObject(@Nullable T value, int root);

  /** Every rank's object, in rank order, through Kryo. */
  <T> List<T> allGatherObjects(T value);

  /** Every rank's object at the root, in rank order; an empty list on the other ranks. */
  <T> List<T> gatherObjects(T value, int root);

  /** Merges all ranks' objects in rank order, through Kryo, and gives every rank the result. */
  <T> T allReduceObject(T value, Merger<T> merger);

  default double sum(double value) {
    return scalar(Tensor.of(new double[] {value}), ReduceOp.SUM).toDoubleArray()[0];
  }

  /**
   * The exact sum.
   *
   * @throws ArithmeticException on every rank, if that does not fit a long
   */
  default long sum(long value) {
    return ExactSum.join(scalar(ExactSum.split(value), ReduceOp.SUM));
  }

  default double min(double value) {
    return scalar(Tensor.of(new double[] {value}), ReduceOp.MIN).toDoubleArray()[0];
  }

  default long min(long value) {
    return scalar(Tensor.of(new long[] {value}), ReduceOp.MIN).toLongArray()[0];
  }

  default double max(double value) {
    return scalar(Tensor.of(new double[] {value}), ReduceOp.MAX).toDoubleArray()[0];
  }

  default long max(long value) {
    return scalar(Tensor.of(new long[] {value}), ReduceOp.MAX).toLongArray()[0];
  }

  default double mean(double value) {
    return scalar(Tensor.of(new double[] {value}), ReduceOp.AVG).toDoubleArray()[0];
  }

  private Tensor scalar(Tensor value, ReduceOp op) {
    allReduce(value, op);
    return value;
  }

  /** A snapshot of this rank's calls, bytes and time. */
  Metrics metrics();

  /**
   * Prints a line on the driver, after this rank's number, while the gang runs. It is not a
   * collective call, and does not wait.
   */
  void log(String line);

  /** Merges two objects. It must be associative, and may change and return either of them. */
  @FunctionalInterface
  interface Merger<T> extends Serializable {
    T merge(T lowerRanks, T higherRanks) throws Exception;
  }

  /** A user's own reduceScatter. {@code comm} has the built-in collectives. */
  @FunctionalInterface
  interface ReduceScatter extends Serializable {
    /** Gives this rank's {@code counts[rank]} rows of the reduction; leaves data unchanged. */
    Tensor reduceScatter(Communicator comm, Tensor data, ReduceOp op, int[] counts)
        throws Exception;
  }

  /** A user's own allGather. {@code comm} has the built-in collectives. */
  @FunctionalInterface
  interface AllGather extends Serializable {
    /** Gives all ranks' rows joined in rank order; rank r has {@code counts[r]} of them. */
    Tensor allGather(Communicator comm, Tensor mine, int[] counts) throws Exception;
  }
}
