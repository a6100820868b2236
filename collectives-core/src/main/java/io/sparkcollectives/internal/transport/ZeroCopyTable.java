package io.sparkcollectives.internal.transport;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Storage;
import io.sparkcollectives.internal.storage.SharedFile;
import java.nio.ByteBuffer;
import java.util.Objects;

/**
 * The body of a zero-copy message: a table of where its blocks lie in the sender's shared memory.
 * An instance is the receiver's mapping of them. The receiver knows the lengths already.
 */
public final class ZeroCopyTable {
  // The table starts with a word that the receiver sets if it refuses.
  private static final int ROWS = 8;
  private static final int ROW = 24;
  private static final int NAME = 0;
  private static final int PID = 8;
  private static final int DESCRIPTOR = 12;
  private static final int OFFSET = 16;

  private final PeerFiles files;
  private final PeerFiles.Mapping[] mappings;
  private final int[] byteOffsets;
  private int mapped;

  public ZeroCopyTable(PeerFiles files, int blocks) {
    this.files = files;
    this.mappings = new PeerFiles.Mapping[blocks];
    this.byteOffsets = new int[blocks];
  }

  public static int bytesFor(int blocks) {
    return ROWS + ROW * blocks;
  }

  public static void write(Span[] blocks, ByteBuffer table, int at) {
    table.putLong(at, 0);
    for (int i = 0; i < blocks.length; i++) {
      Storage storage = blocks[i].storage();
      SharedFile.Offer offer = Objects.requireNonNull(storage.sharedFile()).offer();
      int row = at + bytesFor(i);
      table.putLong(row + NAME, offer.name());
      table.putInt(row + PID, offer.pid()).putInt(row + DESCRIPTOR, offer.descriptor());
      table.putInt(row + OFFSET, storage.offsetInFile(blocks[i].offset()));
    }
  }

  public static boolean isRefused(ByteBuffer table, int at) {
    return table.getLong(at) != 0;
  }

  /** Maps the blocks, or else marks the table as refused. */
  public boolean accept(ByteBuffer table, int at) {
    while (mapped < mappings.length) {
      int row = at + bytesFor(mapped);
      PeerFiles.Mapping mapping =
          files.acquire(
              table.getInt(row + PID), table.getInt(row + DESCRIPTOR), table.getLong(row + NAME));
      if (mapping == null) {
        table.putLong(at, 1);
        end();
        return false;
      }
      byteOffsets[mapped] = table.getInt(row + OFFSET);
      mappings[mapped++] = mapping;
    }
    return true;
  }

  public Storage storage(int block, ElementType type) {
    return mappings[block].memory.elements(type);
  }

  /** The position of the block's first element in its {@link #storage}. */
  public int position(int block, ElementType type) {
    return byteOffsets[block] / type.bytes();
  }

  /** Releases the mappings. The storages must not be touched after this. */
  public void end() {
    while (mapped > 0) {
      mappings[--mapped].users--;
    }
  }
}
