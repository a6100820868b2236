package io.sparkcollectives.internal.python;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.internal.calls.LocalCalls;
import io.sparkcollectives.internal.calls.PlannedCalls;
import io.sparkcollectives.internal.python.WorkerChannel.WorkerRequest;
import java.nio.IntBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Makes a worker's calls on its rank's communicators. _communicator.py writes the requests. */
final class WorkerCalls {
  private static final int MAX_CACHED_PLANS = 64;

  /** In the order of _operands.py. */
  private static final List<ReduceOp> REDUCERS =
      List.of(
          ReduceOp.SUM,
          ReduceOp.PROD,
          ReduceOp.MIN,
          ReduceOp.MAX,
          ReduceOp.AVG,
          ReduceOp.BAND,
          ReduceOp.BOR,
          ReduceOp.BXOR);

  /** A request's first number, as in _channel.py. */
  enum Code {
    RETURN,
    RAISE,
    LOG,
    ALLOCATE,
    SPLIT,
    BARRIER,
    ALL_REDUCE,
    REDUCE_SCATTER,
    ALL_GATHER,
    ALL_GATHER_V,
    ALL_TO_ALL,
    ALL_TO_ALL_V,
    BROADCAST,
    REDUCE,
    GATHER,
    SCATTER,
    SCAN,
    BATCH_SEND_RECV,
    BROADCAST_OBJECT,
    ALL_GATHER_OBJECTS,
    GATHER_OBJECTS,
    PROGRESS,
    CHECKPOINT_DUE,
    CHECKPOINT,
    RESTORE,
    LISTEN,
    SUBGROUP,
    AWAIT_SENDER;
    static final List<Code> ALL = List.of(values());
  }

  final SharedRegions regions;

  /** All connections of a worker share this list, which is synchronized. */
  private final List<Communicator> communicators;

  /** Cached plans of calls with counts, by request. LightGBM repeats two such calls per leaf. */
  private final Map<IntBuffer, Runnable> planned = new HashMap<>();

  WorkerCalls(List<Communicator> communicators, SharedRegions regions) {
    this.regions = regions;
    this.communicators = communicators;
  }

  Communicator communicator(int number) {
    return communicators.get(number);
  }

  void release(int region) {
    planned.clear();
    regions.release(region);
  }

  /**
   * Makes one call. After its code, a request has the communicator, the tensors and the arguments.
   *
   * @return the results whose shapes the worker cannot know beforehand; other results are written
   *     into its tensors
   */
  List<Tensor> make(Code code, WorkerRequest request) {
    Runnable known = planned.get(request.numbers().duplicate().rewind());
    if (known != null) {
      known.run();
      return List.of();
    }
    Communicator comm = communicators.get(request.next());
    List<Tensor> tensors = new ArrayList<>();
    for (int left = request.next(); left > 0; left--) {
      tensors.add(regions.tensor(request.next(), request.next(), request.list()));
    }
    return switch (code) {
      case SPLIT -> List.of(numbered(comm.split(request.next(), request.next())));
      case SUBGROUP ->
          List.of(numbered(new LocalCalls(comm).subgroup(request.next(), request.list())));
      case AWAIT_SENDER ->
          List.of(
              Tensor.of(
                  new LocalCalls(comm)
                      .awaitSenders(Duration.ofMillis(request.next()), request.list())));
      case ALL_GATHER_V -> comm.allGatherV(tensors.get(0));
      case ALL_TO_ALL_V -> comm.allToAllV(tensors);
      case SCATTER ->
          List.of(comm.scatter(tensors.isEmpty() ? null : tensors.get(0), request.next()));
      case BROADCAST_OBJECT ->
          List.of(comm.broadcastObject(Tensor.of(request.bytes()), request.next()));
      case ALL_GATHER_OBJECTS -> comm.allGatherObjects(Tensor.of(request.bytes()));
      case GATHER_OBJECTS -> comm.gatherObjects(Tensor.of(request.bytes()), request.next());
      case BARRIER -> {
        comm.barrier();
        yield List.of();
      }
      case BATCH_SEND_RECV -> {
        comm.batchSendRecv(transfers(tensors, request));
        yield List.of();
      }
      default -> {
        makeInto(comm, code, tensors.get(0), tensors.get(tensors.size() - 1), request);
        yield List.of();
      }
    };
  }

  /** Makes a call that writes into the worker's tensors. Without counts, blocks are equal. */
  private void makeInto(
      Communicator comm, Code code, Tensor data, Tensor out, WorkerRequest request) {
    switch (code) {
      case ALL_REDUCE -> comm.allReduceInto(data, REDUCERS.get(request.next()), out);
      case REDUCE_SCATTER -> {
        ReduceOp op = REDUCERS.get(request.next());
        if (request.hasMore()) {
          comm.reduceScatterInto(data, op, request.list(), out);
        } else {
          comm.reduceScatterInto(data, op, out);
        }
      }
      case ALL_GATHER -> {
        if (request.hasMore()) {
          cache(request, new PlannedCalls(comm).allGatherV(data, request.list(), out)).run();
        } else {
          comm.allGatherInto(data, out);
        }
      }
      case ALL_TO_ALL -> {
        if (request.hasMore()) {
          cache(
                  request,
                  new PlannedCalls(comm).allToAllV(data, request.list(), out, request.list()))
              .run();
        } else {
          comm.allToAllInto(data, out);
        }
      }
      case BROADCAST -> comm.broadcast(data, request.next());
      case GATHER -> {
        int root = request.next();
        comm.gatherInto(data, root, root == comm.rank() ? out : null);
      }
      case REDUCE -> comm.reduce(data, REDUCERS.get(request.next()), request.next());
      case SCAN -> comm.scan(data, REDUCERS.get(request.next()));
      default -> throw new IllegalStateException(code + " is not a communicator's call.");
    }
  }

  private Runnable cache(WorkerRequest request, Runnable call) {
    if (planned.size() == MAX_CACHED_PLANS) {
      planned.clear();
    }
    planned.put(request.numbers().duplicate().rewind(), call);
    return call;
  }

  private static List<Transfer> transfers(List<Tensor> tensors, WorkerRequest request) {
    List<Transfer> transfers = new ArrayList<>();
    for (Tensor tensor : tensors) {
      boolean sending = request.next() != 0;
      transfers.add(
          sending
              ? Transfer.send(tensor, request.next())
              : Transfer.receive(tensor, request.next()));
    }
    return transfers;
  }

  /** Gives the new communicator's number, rank and size. */
  private Tensor numbered(Communicator part) {
    communicators.add(part);
    return Tensor.of(new int[] {communicators.lastIndexOf(part), part.rank(), part.size()});
  }
}
