package io.sparkcollectives.spi;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.util.Checks;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.function.Function;

/**
 * What an operator may know of the rank that it runs on. Its {@code toString} names it in errors.
 */
public interface Rank {
  /** Block numbers of an allToAll go up to the square of this. */
  int MAX_RANKS = 32768;

  /** What the library's own communicators implement, for the static methods of this package. */
  interface Backend extends Communicator {
    Rank context();

    Communicator builtIn();

    long machine();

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

  /**
   * The same ranks without any view's algorithm, functions or library, for an operator's own use.
   */
  static Communicator builtIn(Communicator comm) {
    return Backend.of(comm).builtIn();
  }

  /** Equal for the ranks of one machine, even in different containers or pods. */
  static long machine(Communicator comm) {
    return Backend.of(comm).machine();
  }

  Settings settings();

  /** As Spark knows it. */
  String host();

  /** How many threads this rank may compute with. */
  int cores();

  /** The address of this rank's device, for a name such as "gpu". */
  Optional<String> resource(String name);

  /** Runs a clean-up when the rank ends, unless the action that this gives is run before. */
  Runnable atEnd(Runnable cleanUp);

  /**
   * Refuses work that the heap cannot hold beside that of the JVM's other ranks.
   *
   * @param what starts the message
   * @param remedy what would help besides more memory
   */
  void reserveHeap(long bytes, String what, String remedy);

  /**
   * Zeros that peers use in place, like those of {@link Communicator#allocate}. Empty if shared
   * memory is short, or would gain nothing: no peer is on this host, or the values are few.
   */
  default Optional<SharedMemory> share(ElementType type, int count) {
    return Optional.empty();
  }

  /** Throws if the gang has failed, or this rank has been told to stop. */
  void checkAlive();

  /**
   * The same for a wait that began at a nanoTime. It also fails the gang once that has outlasted
   * the setting {@code timeout}.
   */
  void checkWait(long since, String forWhat);

  /** Ends the gang for good. Gives its first failure, which may be another rank's. */
  CollectiveException fail(Throwable error);

  /** The same for an error in reading input, after which the gang runs again. */
  CollectiveException failToRead(IOException error);

  /** Runs one rank's part of a call that its peers cannot go on without. */
  default <R> R orFailGang(Callable<R> part) {
    try {
      return part.call();
    } catch (Exception e) {
      throw fail(e);
    }
  }

  /** Sends a line to whoever watches the gang on the driver. */
  void log(String line);

  /** Adds a bar to the timeline, from a nanoTime until now. */
  void trace(String track, String name, long since);
}
