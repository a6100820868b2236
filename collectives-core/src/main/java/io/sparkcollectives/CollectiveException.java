package io.sparkcollectives;

import org.jspecify.annotations.Nullable;

/**
 * A gang of ranks has failed. The message gives the first cause, with its rank and host. The
 * communicator cannot be used again, and tensors that the failed call was writing are undefined.
 */
public final class CollectiveException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public CollectiveException(String message) {
    super(message);
  }

  public CollectiveException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
