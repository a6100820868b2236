package io.sparkcollectives.internal.control.protocol;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.util.JavaObjects;
import java.io.PrintWriter;
import java.io.Serializable;
import java.io.StringWriter;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Why a gang ended.
 *
 * @param silent the rank that does not answer, or -1
 * @param thrown the exception in Java serialization, or no bytes
 */
public record Failure(Kind kind, String text, int silent, byte[] thrown) implements Serializable {
  private static final int MAX_TEXT = 64 * 1024;
  private static final int MAX_THROWN = 1024 * 1024;

  /** Matches the stack frames below the user's function, which are the same for every task. */
  private static final String BELOW_THE_FUNCTION =
      "org\\.apache\\.spark\\.(scheduler|executor|util|rdd)\\.|java\\.base/java\\.(util\\.concurrent\\.ThreadPoolExecutor|lang\\.Thread\\.run)";

  private static final String OURS =
      "io\\.sparkcollectives\\.(\\w+\\.)?(internal|spi)\\.|io\\.sparkcollectives\\.blas\\.";
  private static final String NOT_THE_USERS =
      OURS
          + "|org\\.apache\\.spark\\.|org\\.sparkproject\\.|com\\.google\\.common\\.|io\\.sparkcollectives\\.shaded\\.|scala\\.|java\\.base/";

  public enum Kind {
    /** Running again would not help. */
    FATAL,
    /** Fatal too. The driver adds each rank's last calls to the text. */
    TIMEOUT,
    /** A rank cannot dial a peer. The driver finds out whether the peer is lost or firewalled. */
    UNREACHABLE,
    /** A rank, a connection or its input is gone; the gang may run again. */
    LOST,
    /** Spark has ended this attempt, or cannot complete it. */
    RESTART,
    /** The gang has given its slots to another gang. */
    YIELDED,
    /** The gang goes on with another number of slots. */
    RESIZED
  }

  public Failure {
    text = text.length() <= MAX_TEXT ? text : text.substring(0, MAX_TEXT) + " ...";
  }

  public static Failure of(Kind kind, String text) {
    return new Failure(kind, text, -1, new byte[0]);
  }

  public static Failure thrown(Kind kind, String where, Throwable error) {
    StringWriter stack = new StringWriter();
    error.printStackTrace(new PrintWriter(stack));
    String hidden = isRefusal(error) ? NOT_THE_USERS : BELOW_THE_FUNCTION;
    String trace = stack.toString().replaceAll("(?m)^\tat (" + hidden + ").*\\R", "");
    return new Failure(kind, where + ": " + trace.stripTrailing(), -1, serialize(error));
  }

  /** Whether one of our argument checks threw the error, so that our frames add nothing. */
  public static boolean isRefusal(Throwable error) {
    return error instanceof IllegalArgumentException
        && error.getCause() == null
        && Stream.of(error.getStackTrace())
            .limit(1)
            .anyMatch(top -> top.getClassName().matches("(" + OURS + ").*"));
  }

  private static byte[] serialize(Throwable error) {
    try {
      byte[] bytes = JavaObjects.write(error);
      return bytes.length <= MAX_THROWN ? bytes : new byte[0];
    } catch (RuntimeException notSerializable) {
      return new byte[0];
    }
  }

  public boolean isFatal() {
    return kind == Kind.FATAL || kind == Kind.TIMEOUT;
  }

  public Failure reworded(Kind newKind, String newText) {
    return new Failure(newKind, newText, silent, thrown);
  }

  /** The exception for users. Its cause is the thrown one, if this JVM can deserialize that. */
  public CollectiveException toException(@Nullable Throwable otherCause) {
    try {
      return new CollectiveException(
          text, thrown.length == 0 ? otherCause : JavaObjects.read(thrown, Throwable.class));
    } catch (RuntimeException unknownClass) {
      return new CollectiveException(text, otherCause);
    }
  }
}
