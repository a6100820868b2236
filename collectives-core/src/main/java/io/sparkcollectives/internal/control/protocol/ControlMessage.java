package io.sparkcollectives.internal.control.protocol;

import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/** A message between a rank and the driver. */
public sealed interface ControlMessage extends Serializable {
  /** A rank's first message. */
  record Join(Peer peer, GangSpec spec) implements ControlMessage {}

  /** The driver's answer, once all ranks have joined. */
  record Roster(Peer[] peers) implements ControlMessage {}

  /** A heartbeat, in either direction. A null activity means that nothing has changed. */
  record Beat(@Nullable RankActivity activity) implements ControlMessage {}

  /** Log lines for the driver to print, each ending in a newline. */
  record Log(String text) implements ControlMessage {}

  /** How far a rank is. A total of 0 means that only the text is known. */
  record Progress(long done, long total, String text) implements ControlMessage {
    private static final int LONGEST_TEXT = 1000;

    public Progress {
      text = text.substring(0, Math.min(text.length(), LONGEST_TEXT));
    }
  }

  /** The driver's warning that one of the gang's executors is about to be taken away. */
  record Notice() implements ControlMessage {}

  record Fail(Failure failure, RankActivity activity) implements ControlMessage {}

  /** A rank has returned, and waits for the verdict. */
  record Returned(RankActivity activity, RankReport report) implements ControlMessage {}

  /** The driver's last message: the first failure, or none. */
  record Verdict(@Nullable Failure failure) implements ControlMessage {}
}
