package io.sparkcollectives;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The calls of a {@link Communicator}, returning at once while a background thread moves the data.
 * A call's tensors must be left alone until its future completes. In-place calls complete with the
 * tensor that they were given. A failed future's cause is a {@link CollectiveException}, and a
 * future cannot be cancelled.
 *
 * <p>Blocking and non-blocking collectives of one communicator run in the order in which they were
 * made. Those of different communicators, and sends and receives, do not wait for each other.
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
}
