package io.sparkcollectives.spi;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Fingerprint;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.function.Function;

/** An operator's view of the rank that it runs on. Its {@code toString} names it in errors. */
public interface Rank {
  /** The largest gang. An allToAll numbers its blocks up to the square of this, in an int. */
  int MAX_RANKS = 32768;

  /** What the library's own communicators implement, for the static methods of Rank. */
  interface Backend extends Communicator {
    Rank context();

    Communicator builtIn();

    long machine();

    Checkpointer checkpointer();

    boolean sharesMemory();

    Communicator offloaded(Function<Communicator, Offload> connect);

    /** Fails the gang because two ranks, named as in errors, made different calls. */
    CollectiveException mismatch(String one, String itsCall, String other, String otherCall);

    static Backend of(Communicator comm) {
      require(
          Checks.present(comm, "comm") instanceof Backend,
          "comm is a %s; expected a communicator from LocalGroup or Collectives.",
          comm.getClass().getName());
      return (Backend) comm;
    }
  }

  /** The rank that a communicator from LocalGroup or Collectives belongs to. */
  static Rank of(Communicator comm) {
    return Backend.of(comm).context();
  }

  /** The same group with no forced algorithm, plugged-in functions or offloading. */
  static Communicator builtIn(Communicator comm) {
    return Backend.of(comm).builtIn();
  }

  /** An id that is equal for the ranks of one machine, even in different containers or pods. */
  static long machine(Communicator comm) {
    return Backend.of(comm).machine();
  }

  /** Whether all ranks of the group are on one host and may share memory. All get one answer. */
  static boolean sharesMemory(Communicator comm) {
    return Backend.of(comm).sharesMemory();
  }

  /** A collective call: whether all ranks give the same text. */
  static boolean allAgree(Communicator comm, String text) {
    long hash = Fingerprint.of(text);
    long[] extremes = {hash, ~hash};
    if (comm.size() > 1) {
      builtIn(comm).allReduce(Tensor.of(extremes), ReduceOp.MAX);
    }
    return extremes[0] == ~extremes[1];
  }

  /**
   * A collective call that fails the gang, showing both sides, unless all ranks describe their work
   * alike. The engine compares single calls, but an operator's tiles can match though the wholes
   * differ.
   */
  static void checkAgreement(Communicator comm, String call) {
    if (allAgree(comm, call)) {
      return;
    }
    List<String> calls = gatherTexts(comm, call);
    List<String> callers = gatherTexts(comm, of(comm).toString());
    int other = 1;
    while (calls.get(other).equals(calls.get(0))) {
      other++;
    }
    throw Backend.of(comm)
        .mismatch(callers.get(0), calls.get(0), callers.get(other), calls.get(other));
  }

  /** A collective call that gives every rank's text, in rank order. */
  static List<String> gatherTexts(Communicator comm, String mine) {
    return builtIn(comm).allGatherV(Tensor.of(mine.getBytes(StandardCharsets.UTF_8))).stream()
        .map(bytes -> new String(bytes.toByteArray(), StandardCharsets.UTF_8))
        .toList();
  }

  Settings settings();

  /** The host's name as Spark knows it. */
  String host();

  /** How many threads this rank may compute with. */
  int cores();

  /** The address of this rank's device, for a name such as "gpu". */
  Optional<String> resource(String name);

  /** Registers a clean-up for when the rank ends. Running the returned action cancels it. */
  Runnable atEnd(Runnable cleanUp);

  /**
   * Reserves heap, or refuses work that does not fit beside that of the JVM's other ranks.
   *
   * @param what the work that needs the heap; starts the error message
   * @param remedy what would help besides more memory
   */
  void reserveHeap(long bytes, String what, String remedy);

  /**
   * Allocates zeros that peers use in place, as {@link Communicator#allocate} does. Empty if shared
   * memory is short, or would gain nothing: no peer is on this host, or the values are few.
   */
  default Optional<SharedMemory> share(ElementType type, int count) {
    return Optional.empty();
  }

  /** Throws if the gang has failed, or this rank has been told to stop. */
  void checkAlive();

  /**
   * Like {@link #checkAlive}, but also fails the gang if a wait that began at {@code since}, a
   * nanoTime, has outlasted the setting {@code timeout}.
   */
  void checkWait(long since, String forWhat);

  /** Fails the gang with no retry. Returns its first failure, which may be another rank's. */
  CollectiveException fail(Throwable error);

  /** Fails this attempt of the gang for an error in reading input, after which it is retried. */
  CollectiveException failToRead(IOException error);

  /** Runs local work that the peers depend on, and fails the gang if it throws. */
  default <R> R orFailGang(Callable<R> part) {
    try {
      return part.call();
    } catch (Exception e) {
      throw fail(e);
    }
  }

  /** Sends a log line to the driver. */
  void log(String line);

  /** Tells the driver how far the work is. A total of 0 shows only the text. */
  void progress(long done, long total, String text);

  /** Adds a bar to the timeline, from a nanoTime until now. */
  void trace(String track, String name, long since);

  /** Shared memory that an operator frees itself, and so must never show to a user. */
  interface SharedMemory extends AutoCloseable {
    /** The elements. Touching them after {@link #close} crashes the JVM. */
    Span span();

    /** Frees the memory. No call that uses it may be pending. */
    @Override
    void close();
  }

  /** Collectives that another library, such as HCCL, runs for one group. No tensor is empty. */
  interface Offload {
    /**
     * Makes a view whose calls of this interface go to the library. This is a collective call.
     *
     * @param connect a collective call that connects one group: this one, and any split from it
     */
    static Communicator view(Communicator comm, Function<Communicator, Offload> connect) {
      return Rank.Backend.of(comm).offloaded(connect);
    }

    /** Throws IllegalArgumentException for a reduction that the library lacks. */
    void checkReducer(ReduceOp op, ElementType type);

    void allReduce(Tensor data, ReduceOp op, Tensor out);

    /** Gives each rank one of the equal blocks of the reduction. */
    void reduceScatter(Tensor data, ReduceOp op, Tensor out);

    void allGather(Tensor mine, Tensor out);

    void allToAll(Tensor data, Tensor out);

    void batchSendRecv(List<Transfer> transfers);
  }
}
