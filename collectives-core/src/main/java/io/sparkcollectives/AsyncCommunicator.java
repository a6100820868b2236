package io.sparkcollectives;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The calls of a {@link Communicator}, with the same arguments and results, but returning at once
 * while a background thread moves the data. Until a call's future completes, its tensors and
 * objects may be given to further calls, but must otherwise be left alone. In-place and {@code
 * ...Into} calls complete with the tensor that they wrote. A failed future's cause is a {@link
 * CollectiveException}, and a call cannot be cancelled.
 *
 * <p>Calls act in the order in which they were made, blocking or not. The collectives of one
 * communicator run one after the other. Any other two calls wait for each other only if one writes
 * elements that the other uses.
 *
 * <p>A callback may make calls and wait for other futures. A callback that takes longer than the
 * setting {@code timeout}, with no call under way, fails the gang.
 *
 * <p>Users do not implement this interface; later releases may add to it.
 */
public interface AsyncCommunicator {
  CompletableFuture<Tensor> allReduce(Tensor data, ReduceOp op);

  CompletableFuture<Tensor> reduceScatter(Tensor data, ReduceOp op);

  CompletableFuture<Tensor> reduceScatter(Tensor data, ReduceOp op, int[] counts);

  CompletableFuture<Tensor> reduceScatterInto(Tensor data, ReduceOp op, Tensor out);

  CompletableFuture<Tensor> allGather(Tensor mine);

  CompletableFuture<Tensor> allGatherInto(Tensor mine, Tensor out);

  CompletableFuture<List<Tensor>> allGatherV(Tensor mine);

  CompletableFuture<Tensor> allToAll(Tensor data);

  CompletableFuture<Tensor> allToAllInto(Tensor data, Tensor out);

  CompletableFuture<List<Tensor>> allToAllV(List<Tensor> parts);

  CompletableFuture<Tensor> allToAllVInto(
      Tensor data, int[] sendCounts, Tensor out, int[] receiveCounts);

  CompletableFuture<Tensor> broadcast(Tensor data, int root);

  CompletableFuture<Tensor> broadcast(Tensor data, Topology topology);

  CompletableFuture<Tensor> reduce(Tensor data, ReduceOp op, int root);

  CompletableFuture<Tensor> reduce(Tensor data, ReduceOp op, Topology topology);

  CompletableFuture<Tensor> gather(Tensor mine, int root);

  CompletableFuture<Tensor> scatter(@Nullable Tensor data, int root);

  CompletableFuture<Tensor> scan(Tensor data, ReduceOp op);

  CompletableFuture<Void> barrier();

  default CompletableFuture<Void> send(Tensor data, int peer) {
    return batchSendRecv(List.of(Transfer.send(data, peer)));
  }

  default CompletableFuture<Void> receive(Tensor data, int peer) {
    return batchSendRecv(List.of(Transfer.receive(data, peer)));
  }

  CompletableFuture<Void> batchSendRecv(List<Transfer> transfers);

  CompletableFuture<Communicator> split(int color, int key);

  CompletableFuture<Tensor> allReduceInto(Tensor data, ReduceOp op, Tensor out);

  CompletableFuture<SparseTensor> allReduceSparse(SparseTensor data, ReduceOp op);

  CompletableFuture<Tensor> reduceScatterInto(Tensor data, ReduceOp op, int[] counts, Tensor out);

  CompletableFuture<Tensor> allGatherVInto(Tensor mine, int[] counts, Tensor out);

  /** Completes with {@code out} at the root, and with a tensor of no rows on the other ranks. */
  CompletableFuture<Tensor> gatherInto(Tensor mine, int root, @Nullable Tensor out);

  CompletableFuture<Tensor> scatterInto(@Nullable Tensor data, int root, Tensor out);

  <T> CompletableFuture<T> broadcastObject(@Nullable T value, int root);

  <T> CompletableFuture<List<T>> allGatherObjects(T value);

  <T> CompletableFuture<List<T>> gatherObjects(T value, int root);

  <T> CompletableFuture<T> allReduceObject(T value, Communicator.Merger<T> merger);

  default CompletableFuture<Double> sum(double value) {
    return scalar(value, ReduceOp.SUM);
  }

  default CompletableFuture<Long> sum(long value) {
    return allReduce(ExactSum.split(value), ReduceOp.SUM).thenApply(ExactSum::join);
  }

  default CompletableFuture<Double> min(double value) {
    return scalar(value, ReduceOp.MIN);
  }

  default CompletableFuture<Long> min(long value) {
    return scalar(value, ReduceOp.MIN);
  }

  default CompletableFuture<Double> max(double value) {
    return scalar(value, ReduceOp.MAX);
  }

  default CompletableFuture<Long> max(long value) {
    return scalar(value, ReduceOp.MAX);
  }

  default CompletableFuture<Double> mean(double value) {
    return scalar(value, ReduceOp.AVG);
  }

  private CompletableFuture<Double> scalar(double value, ReduceOp op) {
    return allReduce(Tensor.of(new double[] {value}), op).thenApply(all -> all.toDoubleArray()[0]);
  }

  private CompletableFuture<Long> scalar(long value, ReduceOp op) {
    return allReduce(Tensor.of(new long[] {value}), op).thenApply(all -> all.toLongArray()[0]);
  }
}
