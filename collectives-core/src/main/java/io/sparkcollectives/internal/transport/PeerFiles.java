package io.sparkcollectives.internal.transport;

import io.sparkcollectives.internal.storage.SharedFile;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One rank's cache of the peers' shared files that it has mapped for zero-copy messages. No view of
 * them leaves the engine, so they can be unmapped at once. Not thread-safe.
 */
public final class PeerFiles implements AutoCloseable {
  static final class Mapping {
    final SharedFile.Offer offer;
    final Segment memory;
    int users;

    private Mapping(SharedFile.Offer offer, ByteBuffer memory) {
      this.offer = offer;
      this.memory = new Segment(memory);
    }
  }

  private final List<Mapping> mappings = new ArrayList<>();
  private long bytes;
  private long sweepAt;

  /** Maps a file, which stays mapped until its {@code users} is 0 again; null if that fails. */
  @Nullable Mapping acquire(int pid, int descriptor, long name) {
    Mapping mapping = find(name);
    if (mapping == null) {
      SharedFile.Offer offer = new SharedFile.Offer(pid, descriptor, name);
      ByteBuffer memory = offer.map();
      if (memory == null) {
        return null;
      }
      bytes += memory.capacity();
      if (bytes > sweepAt) {
        // A mapping holds on to memory that its owner may have dropped.
        unmap(each -> each.users == 0 && !each.offer.stillExists());
        sweepAt = bytes + bytes / 4;
      }
      mapping = new Mapping(offer, memory);
      mappings.add(mapping);
    }
    mapping.users++;
    return mapping;
  }

  private @Nullable Mapping find(long name) {
    for (int i = 0; i < mappings.size(); i++) {
      if (mappings.get(i).offer.name() == name) {
        return mappings.get(i);
      }
    }
    return null;
  }

  private void unmap(Predicate<Mapping> unwanted) {
    for (Mapping mapping : mappings.stream().filter(unwanted).toList()) {
      mappings.remove(mapping);
      bytes -= mapping.memory.bytes().capacity();
      SharedFile.unmap(mapping.memory.bytes());
    }
  }

  @Override
  public void close() {
    unmap(each -> true);
  }
}
