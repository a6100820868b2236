package io.sparkcollectives.internal.placement;

import java.io.IOException;
import java.io.OutputStream;
import java.io.Serializable;
import java.util.function.Function;

/** How items of one kind travel to their ranks in chunks of bytes. */
public interface ItemFormat<T> extends Serializable {
  /** Made once for each task. */
  Function<T, Digest> digester();

  /** Made once for each task. It gives a writer for each chunk. */
  Function<OutputStream, Writer<T>> writers();

  /** Adds items to one chunk. */
  interface Writer<T> {
    void write(T item) throws IOException;

    default void finish() {}
  }
}
