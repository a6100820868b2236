package io.sparkcollectives.internal.rendezvous;

import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/** What travels on a control connection. */
sealed interface Message extends Serializable {
  /** A rank's first message. */
  record Join(Peer peer, Terms terms) implements Message {}

  /** The driver's answer, once all ranks have joined. */
  record Roster(Peer[] peers) implements Message {}

  /** A heartbeat, either way. No activity means that nothing has changed. */
  record Beat(@Nullable Activity activity) implements Message {}

  record Fail(Failure failure, Activity activity) implements Message {}

  /** A rank has returned, and waits for the verdict. */
  record Done(Activity activity, Report report) implements Message {}

  /** The driver's last message: the first failure, or none. */
  record Verdict(@Nullable Failure failure) implements Message {}
}
