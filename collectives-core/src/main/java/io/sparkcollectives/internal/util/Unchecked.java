package io.sparkcollectives.internal.util;

import java.util.concurrent.Callable;

/** Lets a user's checked exception pass through our code as itself, so that it stays the cause. */
public final class Unchecked {
  private Unchecked() {}

  @SuppressWarnings("unchecked")
  public static <E extends Throwable> RuntimeException rethrow(Throwable thrown) throws E {
    throw (E) thrown;
  }

  public static <T> T call(Callable<T> body) {
    try {
      return body.call();
    } catch (Exception e) {
      throw rethrow(e);
    }
  }
}
