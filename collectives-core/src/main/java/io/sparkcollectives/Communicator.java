package io.sparkcollectives;

import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * One rank's handle on a group of ranks, which are the parallel tasks of a gang. Every rank must
 * make the same collective calls in the same order, from one thread at a time. Unless a call says
 * otherwise, all ranks pass tensors of one type and shape. Tensors are split and joined along axis
 * 0, and counts are rows.
 *
 * <p>A bad argument throws {@link IllegalArgumentException} before anything is sent. Any other
 * failure throws {@link CollectiveException} on every rank: at its current call, at its next, or
 * when its function returns.
 *
 * <p>Users do not implement this interface; later releases may add to it.
 */
public interface Communicator {
  /** This rank's number in the group, from 0 to {@code size() - 1}. */
  int rank();

  /** The number of ranks in the group. */
  int size();

  /**
   * A view whose collectives all use one algorithm. A call that lacks the algorithm throws {@link
   * IllegalArgumentException}. Plugged-in functions stay, and get a communicator that uses it.
   */
  Communicator using(Algorithm algorithm);

  /**
   * A view whose reduceScatter and allGather are the given functions, and whose allReduce is the
   * first followed by the second. These three then have no non-blocking form.
   */
  Communicator using(ReduceScatter reduceScatter, AllGather allGather);

  /** The non-blocking form of this communicator: each call returns a future at once. */
  AsyncCommunicator async();

  /**
   * Groups the ranks that give the same color, ordered by key and then by rank. The new group's
   * connections stay open until the gang ends, so split once and not in a loop. It keeps plugged-in
   * functions and HCCL, but not a forced algorithm.
   */
  Communicator split(int color, int key);

  /**
   * Allocates a tensor of zeros outside the heap, under 2 GiB. Ranks of one host reduce and
   * exchange such a tensor where it lies, and sockets read and write it without a copy. Every call
   * accepts it, also beside heap tensors of this or another rank. This is not a collective call.
   *
   * <p>The tensor is in shared memory while that has room, and else in private memory. It stays
   * valid after the gang, and the garbage collector frees it. Allocating is slow, so reuse the
   * tensor.
   */
  Tensor allocate(ElementType type, int... shape);

  /** Replaces {@code data} by its reduction over all ranks. Every rank gets the same bits. */
  void allReduce(Tensor data, ReduceOp op);

  /** Like {@link #allReduce}, but writes to {@code out} and leaves {@code data} unchanged. */
  void allReduceInto(Tensor data, ReduceOp op, Tensor out);

  /**
   * Reduces sparse vectors of one length with a built-in reducer. Only non-zeros travel, except for
   * ranges that are cheaper dense. The result lists no zeros.
   */
  SparseTensor allReduceSparse(SparseTensor data, ReduceOp op);

  /**
   * Gives each rank its block of the reduction; the first {@code rows % size} ranks get one more
   * row. Leaves {@code data} unchanged.
   */
  Tensor reduceScatter(Tensor data, ReduceOp op);

  /** Gives rank r {@code counts[r]} rows of the reduction. Leaves {@code data} unchanged. */
  Tensor reduceScatter(Tensor data, ReduceOp op, int[] counts);

  /** Writes this rank's block to {@code out}, which may be that very block of {@code data}. */
  void reduceScatterInto(Tensor data, ReduceOp op, Tensor out);

  /** Writes this rank's {@code counts[rank()]} rows of the reduction to {@code out}. */
  void reduceScatterInto(Tensor data, ReduceOp op, int[] counts, Tensor out);

  /** Gives every rank all ranks' tensors, which have one shape, joined in rank order. */
  Tensor allGather(Tensor mine);

  /** Gathers into {@code out}. {@code mine} may be its own block there, but no other part. */
  void allGatherInto(Tensor mine, Tensor out);

  /** Gives every rank a list of all ranks' tensors, which have one type and any shapes. */
  List<Tensor> allGatherV(Tensor mine);

  /** Joins {@code counts[r]} rows from each rank r into {@code out}, with no exchange of shapes. */
  void allGatherVInto(Tensor mine, int[] counts, Tensor out);

  /** Sends the r-th of {@code size()} equal blocks to rank r; joins what arrives in rank order. */
  Tensor allToAll(Tensor data);

  /** Like {@link #allToAll}, but writes to {@code out}, which must not overlap {@code data}. */
  void allToAllInto(Tensor data, Tensor out);

  /** Sends {@code parts.get(r)}, of any shape, to rank r, and returns what each rank sent here. */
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

  /** Like {@link #gather}, but writes to {@code out}, which only the root needs. */
  void gatherInto(Tensor mine, int root, @Nullable Tensor out);

  /** Splits the root's tensor as {@link #reduceScatter} does. Only the root needs {@code data}. */
  Tensor scatter(@Nullable Tensor data, int root);

  /** Like {@link #scatter}, but writes this rank's block to {@code out}. */
  void scatterInto(@Nullable Tensor data, int root, Tensor out);

  /** Replaces rank r's tensor by the reduction over ranks 0 to r. */
  void scan(Tensor data, ReduceOp op);

  /** Returns when every rank has reached this barrier. */
  void barrier();

  /**
   * Sends a tensor to one rank. Returns when {@code data} may be changed, which for a large tensor
   * is only once the peer receives it. Messages to a peer arrive in the order in which they left.
   */
  default void send(Tensor data, int peer) {
    batchSendRecv(List.of(Transfer.send(data, peer)));
  }

  /** Receives from one rank into {@code data}, which needs the type and size of the sent tensor. */
  default void receive(Tensor data, int peer) {
    batchSendRecv(List.of(Transfer.receive(data, peer)));
  }

  /** Runs all transfers at once, so that no order or size of them can deadlock. */
  void batchSendRecv(List<Transfer> transfers);

  /** Gives every rank the root's object, through Kryo. The other ranks' values are ignored. */
  <T> T broadcastObject(@Nullable T value, int root);

  /** Gives every rank all ranks' objects in rank order, through Kryo. */
  <T> List<T> allGatherObjects(T value);

  /** Gives the root all ranks' objects in rank order, and the other ranks an empty list. */
  <T> List<T> gatherObjects(T value, int root);

  /** Merges all ranks' objects in rank order, through Kryo, and gives every rank the result. */
  <T> T allReduceObject(T value, Merger<T> merger);

  /** The sum of all ranks' values. Like {@code min}, {@code max} and {@code mean}, a collective. */
  default double sum(double value) {
    return scalar(Tensor.of(new double[] {value}), ReduceOp.SUM).toDoubleArray()[0];
  }

  /**
   * The exact sum of all ranks' values.
   *
   * @throws ArithmeticException on every rank, if the sum does not fit a long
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
   * Prints {@code [rank r] line} on the driver, where r is this rank's number in the whole gang.
   * This is not a collective call. It waits only while a thousand of the rank's lines are unsent.
   */
  void log(String line);

  /**
   * Says that {@code done} of {@code total} steps are done. After two seconds the driver shows that
   * with the time left and the values, such as a loss: on its console and on the stage in Spark's
   * UI. This is not a collective call, and it never waits. The lowest rank that calls it is shown.
   */
  void progress(long done, long total, Map<String, ?> values);

  /** Reports progress without values. */
  default void progress(long done, long total) {
    progress(done, total, Map.of());
  }

  /**
   * Saves rank 0's state on the driver, in place of the last one, for {@link #restore} in a later
   * attempt of this call of {@code run}. All ranks call it, and the other ranks' states are
   * ignored. The state is written in Java serialization, and through Kryo where it is not
   * Serializable.
   *
   * @throws IllegalArgumentException on every rank, if the state exceeds the setting {@code
   *     maxCheckpointSize}, or if the gang computes a lazy result. The last checkpoint stays.
   */
  void checkpoint(@Nullable Object state);

  /**
   * Gives every rank the state of the last {@link #checkpoint}, or nothing before the first. All
   * ranks call it. The attempt that saved the state may have had another number of ranks.
   */
  <T> Optional<T> restore(Class<T> type);

  /** Merges two objects. A merger must be associative, and may change and return either object. */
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
