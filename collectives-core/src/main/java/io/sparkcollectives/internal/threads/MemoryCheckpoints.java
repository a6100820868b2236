package io.sparkcollectives.internal.threads;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.engine.CheckpointStore;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The checkpoints of a gang of threads, which has one attempt. They let a test restore a state. */
public final class MemoryCheckpoints implements CheckpointStore {
  private final Map<String, List<byte[]>> drafts = new HashMap<>();
  private final Map<String, List<byte[]>> whole = new HashMap<>();

  @Override
  public boolean outlivesAttempt() {
    return false;
  }

  @Override
  public synchronized void put(String name, int index, byte[] part, boolean last) {
    List<byte[]> draft = index == 0 ? new ArrayList<>() : requireNonNull(drafts.remove(name));
    draft.add(part);
    (last ? whole : drafts).put(name, draft);
  }

  @Override
  public synchronized byte @Nullable [] get(String name, int index) {
    List<byte[]> parts = whole.getOrDefault(name, List.of());
    return index < parts.size() ? parts.get(index) : null;
  }
}
