package io.sparkcollectives.mc2.internal.search;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * Consecutive vectors of one length, each with the bytes of its row. A page is stored, sent and
 * searched in this one form: a header, the rows and vectors, and a table of where they lie.
 */
public final class Page {
  /** The count, the vectors' length, the element's size, padding, and the first id. */
  private static final int HEADER = 24;

  /** A vector's norm and place, and its row's place and length, with padding. */
  private static final int ENTRY = 24;

  private static final long MAX_BYTES = 2_000_000_000;

  private final ByteBuffer bytes;
  private final int table;

  public Page(byte[] bytes) {
    this.bytes = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    this.table = bytes.length - ENTRY * count();
  }

  public int count() {
    return bytes.getInt(0);
  }

  int width() {
    return bytes.getInt(4);
  }

  /** The first vector's id. The others follow it, and of equal scores the lower id wins. */
  public long first() {
    return bytes.getLong(16);
  }

  Vector vector(int index) {
    int entry = table + ENTRY * index;
    return new Vector(
        bytes.array(),
        bytes.getInt(entry + 8),
        width(),
        bytes.getInt(8) == Double.BYTES,
        bytes.getDouble(entry));
  }

  /** A view of the row of the vector with that id. */
  ByteBuffer row(long id) {
    int entry = table + ENTRY * (int) (id - first());
    return bytes.slice(bytes.getInt(entry + 12), bytes.getInt(entry + 16));
  }

  long longestRow() {
    return IntStream.range(0, count())
        .map(i -> bytes.getInt(table + ENTRY * i + 16))
        .max()
        .orElse(0);
  }

  /** Writes page after page, and reuses its memory. */
  public static final class Writer {
    private final ElementType type;
    private ByteBuffer body = grown(ByteBuffer.allocate(0), HEADER).position(HEADER);
    private ByteBuffer entries = ByteBuffer.allocate(0);
    private long first;
    private int width;

    /**
     * @param type FLOAT32 or FLOAT64
     */
    public Writer(ElementType type, long firstId) {
      this.type = type;
      this.first = firstId;
    }

    public int count() {
      return entries.position() / ENTRY;
    }

    public int bytes() {
      return body.position() + entries.position();
    }

    /** Whether a vector of that length may join this page. */
    public boolean takes(int length) {
      return count() == 0 || length == width;
    }

    /**
     * Gives the room for the row, which the caller fills at once.
     *
     * @param rowBytes a multiple of 8
     * @param inRow where the row has the same elements, so that they are not stored twice; or -1
     */
    public ByteBuffer add(Span vector, double norm, int rowBytes, int inRow) {
      width = vector.count();
      int own = inRow < 0 ? Math.toIntExact((vector.bytes() + 7) / 8 * 8) : 0;
      body = grown(body, (long) rowBytes + own);
      entries = grown(entries, ENTRY);
      int row = body.position();
      int start = row + (inRow < 0 ? rowBytes : inRow);
      if (own > 0) {
        vector.copyTo(Span.view(type, body.slice(start, own)));
      }
      body.position(row + rowBytes + own);
      entries.putDouble(norm).putInt(start).putInt(row).putInt(rowBytes).putInt(0);
      return body.slice(row, rowBytes);
    }

    private static ByteBuffer grown(ByteBuffer buffer, long more) {
      if (more <= buffer.remaining()) {
        return buffer;
      }
      long needed = buffer.position() + more;
      require(needed <= MAX_BYTES, "A row takes %,d bytes; the limit is %,d.", more, MAX_BYTES);
      return ByteBuffer.allocate((int) Math.min(MAX_BYTES, needed + needed / 2))
          .order(ByteOrder.LITTLE_ENDIAN)
          .put(buffer.flip());
    }

    /** Gives the page, and starts the next. */
    public byte[] finish() {
      body.putInt(0, count()).putInt(4, width).putInt(8, type.bytes()).putLong(16, first);
      byte[] page = Arrays.copyOf(body.array(), bytes());
      System.arraycopy(entries.array(), 0, page, body.position(), entries.position());
      first += count();
      body.position(HEADER);
      entries.clear();
      return page;
    }
  }
}
