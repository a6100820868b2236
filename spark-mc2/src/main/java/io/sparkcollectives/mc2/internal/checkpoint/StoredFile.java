package io.sparkcollectives.mc2.internal.checkpoint;

import java.io.IOException;
import java.io.Serializable;
import java.util.zip.CRC32C;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.Path;

/**
 * A file as the driver saw it, by which a rank tells it from any other. Length and header are not
 * enough, because a tuned model shares both with its base.
 *
 * @param sentAs the name of its copies, if it is sent to the executors
 * @param checksum of the data that {@code proof} covers
 */
public record StoredFile(
    String path,
    String sentAs,
    long length,
    long modified,
    long headerEnd,
    long headerChecksum,
    Proof proof,
    long checksum)
    implements Serializable {
  private static final int BUFFER_BYTES = 1 << 16;
  private static final int SAMPLES = 256;
  private static final int SAMPLE_BYTES = 4096;

  /** Up to this size a checksum of everything costs next to nothing. */
  private static final long SMALL_BYTES = 64 << 20;

  /** What shows that the data is the same. */
  public enum Proof {
    /** On a remote file system there is one file, so its time of change does. */
    TIME,
    /** Hosts may each have a copy, with a time of its own, that is too large to read twice. */
    SAMPLES,
    /** Only with this may a rank take a file from another path. */
    EVERY_BYTE;

    static Proof of(Path path, long length, boolean sent) {
      if (!Locations.isLocal(path)) {
        return TIME;
      }
      return sent || length <= SMALL_BYTES ? EVERY_BYTE : SAMPLES;
    }
  }

  static long checksum(Proof proof, FSDataInputStream in, long length) throws IOException {
    CRC32C sum = new CRC32C();
    if (proof == Proof.EVERY_BYTE) {
      add(sum, in, 0, length);
    } else if (proof == Proof.SAMPLES) {
      for (int i = 1; i <= SAMPLES; i++) {
        long end = length * i / SAMPLES;
        add(sum, in, end - SAMPLE_BYTES, end);
      }
    }
    return sum.getValue();
  }

  boolean hasSameHeader(FSDataInputStream in) throws IOException {
    CRC32C sum = new CRC32C();
    add(sum, in, 0, headerEnd);
    return sum.getValue() == headerChecksum;
  }

  private static void add(CRC32C sum, FSDataInputStream in, long from, long to) throws IOException {
    byte[] buffer = new byte[(int) Math.min(BUFFER_BYTES, to - from)];
    in.seek(from);
    for (long at = from; at < to; at += buffer.length) {
      int count = (int) Math.min(buffer.length, to - at);
      in.readFully(buffer, 0, count);
      sum.update(buffer, 0, count);
    }
  }
}
