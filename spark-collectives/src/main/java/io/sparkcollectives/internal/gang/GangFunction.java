package io.sparkcollectives.internal.gang;

import io.sparkcollectives.Communicator;
import java.io.Serializable;
import java.util.Iterator;

/** The function that every rank of a gang runs: from its input items to its output items. */
@FunctionalInterface
public interface GangFunction<T, R> extends Serializable {
  /** Each iteration of {@code items} computes the rank's partition anew, unless it is cached. */
  Iterator<R> run(Communicator comm, Iterable<T> items) throws Exception;
}
