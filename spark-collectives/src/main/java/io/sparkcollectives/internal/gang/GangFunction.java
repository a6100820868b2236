package io.sparkcollectives.internal.gang;

import io.sparkcollectives.Communicator;
import java.io.Serializable;
import java.util.Iterator;

/** What one rank of a gang does. */
@FunctionalInterface
public interface GangFunction<T, R> extends Serializable {
  /** Each iteration of {@code items} computes the rank's partition anew, unless it is cached. */
  Iterator<R> run(Communicator comm, Iterable<T> items) throws Exception;
}
