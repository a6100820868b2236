package io.sparkcollectives.spi;

import io.sparkcollectives.Communicator;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Optional;

/**
 * Saves a group's state on the driver, so that a later attempt can go on from it. All methods are
 * collective calls. State is streamed in parts, so no rank holds a second copy of it.
 */
public interface Checkpointer {
  /** Writes a state. It runs on all ranks, and may make collective calls. */
  @FunctionalInterface
  interface StateWriter {
    void write(OutputStream out) throws IOException;
  }

  /** Reads a state on every rank. It must make no collective call, because reading makes them. */
  @FunctionalInterface
  interface StateReader<T> {
    T read(InputStream in) throws IOException, ClassNotFoundException;
  }

  static Checkpointer of(Communicator comm) {
    return Rank.Backend.of(comm).checkpointer();
  }

  /**
   * Whether a loop that saves by itself should do so now: enough work has been done to pay for it,
   * or an executor is about to leave. False for good once a save has been refused.
   *
   * @param bytes about how large the state is
   */
  boolean isDue(long bytes);

  /**
   * Replaces the state of that name with what rank 0 writes.
   *
   * @throws IllegalArgumentException on all ranks, if it cannot be kept. The earlier state stays.
   */
  void save(String name, StateWriter writer);

  /** Gives every rank the state of that name, if there is one. */
  <T> Optional<T> restore(String name, StateReader<T> reader);
}
