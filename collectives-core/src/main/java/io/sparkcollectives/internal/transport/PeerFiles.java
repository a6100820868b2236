package io.sparkcollectives.internal.transport;

import io.sparkcollectives.internal.storage.SharedFile;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The files of the peers' allocated tensors, as one rank has mapped them. No view of them leaves
 * the engine, so they can be unmapped at once. Only one thread at a time may call this.
 */
public final class PeerFiles implements AutoCloseable {
  static final class Mapping {
    final SharedFile.Offer offer;
    final Segment memory;
    int loans;

    private Mapping(SharedFile.Offer offer, ByteBuffer memory) {
      this.offer = offer;
      this.memory = new Segment(memory);
    }
  }

  private final List<Mapping> mappings = new ArrayList<>();
  private long bytes;
  private long sweepAt;

  /** Null if it cannot be mapped. Stays mapped until its {@code loans} have been counted down. */
  @Nullable Mapping borrow(int pid, int descriptor, long name) {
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
        unmap(each -> each.loans == 0 && !each.offer.isThere());
        sweepAt = bytes + bytes / 4;
      }
      mapping = new Mapping(offer, memory);
      mappings.add(mapping);
    }
    mapping.loans++;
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
