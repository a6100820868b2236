package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.util.Checks;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.function.Function;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;

/** Copies of input rows, to each of which an array column is appended once its result is known. */
final class WaitingRows {
  /** Spark's rows hold under 2 GiB. */
  private static final long MAX_BYTES = 2_000_000_000;

  private final Function<InternalRow, UnsafeRow> projection;
  private final int fields;
  private final ElementType type;
  private byte[] stored = new byte[1024];
  private int[] starts = new int[64];
  private int count;
  private ByteBuffer output;
  private Span elements;
  private int outputBytes;

  /** {@code kept} lists the columns to copy, and {@code type} is that of the array's elements. */
  public WaitingRows(StructType schema, int[] kept, ElementType type) {
    this.projection = UnsafeRows.withRoomForArray(schema, kept);
    this.fields = kept.length + 1;
    this.type = type;
    this.output = ByteBuffer.allocate(0);
    this.elements = Span.view(type, output);
  }

  /** Copies the row, and returns its size in bytes. */
  public int add(InternalRow row) {
    UnsafeRow kept = projection.apply(row);
    long end = (long) starts[count] + kept.getSizeInBytes();
    if (end > stored.length) {
      stored = Arrays.copyOf(stored, capacityFor(end));
    }
    if (count + 2 > starts.length) {
      starts = Arrays.copyOf(starts, 2 * starts.length);
    }
    UnsafeRows.copyRow(kept, stored, starts[count]);
    starts[++count] = (int) end;
    return kept.getSizeInBytes();
  }

  private static int capacityFor(long bytes) {
    if (bytes > MAX_BYTES) {
      throw Checks.badArgument("A row would take %,d bytes; the limit is %,d.", bytes, MAX_BYTES);
    }
    return (int) Math.min(MAX_BYTES, bytes + bytes / 2);
  }

  public void clear() {
    count = 0;
  }

  /** Starts the output for one of the rows, and returns the place for its array's elements. */
  public Span begin(int row, int length) {
    int rowBytes = starts[row + 1] - starts[row];
    int firstElement = rowBytes + UnsafeRows.arrayHeader(length);
    long end = firstElement + ((long) length * type.bytes() + 7) / 8 * 8;
    if (end > output.capacity()) {
      output = ByteBuffer.allocate(capacityFor(end)).order(ByteOrder.LITTLE_ENDIAN);
      elements = Span.view(type, output);
    }
    outputBytes = (int) end;
    System.arraycopy(stored, starts[row], output.array(), 0, rowBytes);
    // Spark compares rows by their bytes, so the padding is zeroed like the bits for nulls.
    output.putLong(outputBytes - Long.BYTES, 0);
    Arrays.fill(output.array(), rowBytes, firstElement, (byte) 0);
    output.putLong(rowBytes, length);
    int lastField = Long.BYTES * ((fields + 63) / 64 + fields - 1);
    output.putLong(lastField, (long) rowBytes << Integer.SIZE | (outputBytes - rowBytes));
    return elements.slice(firstElement / type.bytes(), length);
  }

  /** Returns the row of the last {@link #begin}. It is valid until the next one. */
  public InternalRow finish() {
    return UnsafeRows.rowAt(output.array(), 0, outputBytes, fields);
  }
}
