package io.sparkcollectives.internal.gang;

import static com.google.common.collect.Iterators.singletonIterator;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.spark.LocalBlock;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.zip.CRC32C;
import org.apache.spark.storage.StorageLevel;
import org.jspecify.annotations.Nullable;

/**
 * The checkpoints of one eager call. They lie in Spark's storage on the driver's disk, and ranks
 * reach them through Spark's RPC, so both are encrypted if Spark is set to.
 */
final class DriverCheckpoints {
  /** What an attempt has saved that no earlier one had. */
  enum Advance {
    NONE,
    /** This may be the restored state in other bytes, saved before the step that fails. */
    ONE_CHECKPOINT,
    SEVERAL_CHECKPOINTS
  }

  /**
   * A rank's request to keep a part, or to be sent one.
   *
   * @param part null to ask for it
   */
  record PartMessage(
      int shuffle, int attempt, String name, int index, byte @Nullable [] part, boolean last)
      implements Serializable {}

  private record StoredParts(List<LocalBlock<byte[]>> parts, CRC32C checksum) {
    void remove() {
      parts.forEach(LocalBlock::remove);
    }
  }

  private final Map<String, StoredParts> whole = new HashMap<>();
  private final Map<String, StoredParts> drafts = new HashMap<>();

  /** The checksums of the whole checkpoints at the end of each attempt. */
  private final Set<Map<String, Long>> reached = new HashSet<>(Set.of(Map.of()));

  /** The checkpoints that the current attempt began with, and has not restored. */
  private final Set<String> ignored = new HashSet<>();

  private int attempt;
  private int saves;
  private boolean closed;

  /** Ends an attempt, whose ranks are not heard from then on. */
  synchronized Advance endAttempt() {
    Map<String, Long> checksums = new HashMap<>();
    whole.forEach((name, each) -> checksums.put(name, each.checksum().getValue()));
    int fresh = reached.add(checksums) ? saves : 0;
    attempt++;
    saves = 0;
    ignored.addAll(whole.keySet());
    removeAll(drafts);
    return fresh == 0
        ? Advance.NONE
        : fresh == 1 ? Advance.ONE_CHECKPOINT : Advance.SEVERAL_CHECKPOINTS;
  }

  /** How the tasks of the current attempt reach the checkpoints. */
  synchronized RankCheckpoints.Route route(String endpoint, int shuffle) {
    return new RankCheckpoints.Route(endpoint, shuffle, attempt, !whole.isEmpty());
  }

  /** Gives the part that is asked for, and else no bytes. */
  synchronized byte[] answer(PartMessage message) {
    if (closed || message.attempt() != attempt) {
      return new byte[0];
    }
    if (message.part() != null) {
      keep(message, message.part());
      return new byte[0];
    }
    ignored.remove(message.name());
    StoredParts found = whole.get(message.name());
    return found == null || message.index() == found.parts().size()
        ? new byte[0]
        : found.parts().get(message.index()).read().next();
  }

  private void keep(PartMessage message, byte[] part) {
    String name = message.name();
    if (message.index() == 0) {
      replace(drafts, name, new StoredParts(new ArrayList<>(), new CRC32C()));
    }
    StoredParts draft = requireNonNull(drafts.get(name));
    draft.parts().add(new LocalBlock<>(singletonIterator(part), StorageLevel.DISK_ONLY()));
    draft.checksum().update(part);
    if (message.last()) {
      drafts.remove(name);
      replace(whole, name, draft);
      // A loop that does not restore its state starts from the beginning, however much it saves.
      saves += ignored.contains(name) ? 0 : 1;
    }
  }

  private static void replace(Map<String, StoredParts> all, String name, StoredParts next) {
    Optional.ofNullable(all.put(name, next)).ifPresent(StoredParts::remove);
  }

  private static void removeAll(Map<String, StoredParts> all) {
    all.values().forEach(StoredParts::remove);
    all.clear();
  }

  /** Deletes all. If the gang runs again for its lost output, what it saves is dropped. */
  synchronized void close() {
    closed = true;
    removeAll(whole);
    removeAll(drafts);
  }
}
