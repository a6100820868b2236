package io.sparkcollectives.examples.input;

import java.io.BufferedReader;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.apache.commons.io.ByteOrderMark;
import org.apache.commons.io.input.BOMInputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.jspecify.annotations.Nullable;

/**
 * One CSV or LIBSVM file, perhaps compressed. It is read from its start, so that lines have
 * numbers.
 */
final class TextFile implements Closeable {
  private static final int HEAD_LINES = 1000;
  private static final int HEAD_CHARACTERS = 1 << 24;

  /** A problem, and the line that has it. */
  static final class BadLine extends IllegalArgumentException {
    private static final long serialVersionUID = 1;

    BadLine(long number, RuntimeException cause) {
      super("line " + number + ": " + cause.getMessage(), cause);
    }
  }

  private final String name;
  private final BufferedReader lines;
  private final List<String> head = new ArrayList<>();

  TextFile(String name, Configuration conf) throws IOException {
    this.name = name;
    Path path = new Path(name);
    CompressionCodec codec = new CompressionCodecFactory(conf).getCodec(path);
    InputStream raw = path.getFileSystem(conf).open(path);
    BOMInputStream in =
        BOMInputStream.builder()
            .setInputStream(codec == null ? raw : codec.createInputStream(raw))
            .setByteOrderMarks(ByteOrderMark.UTF_8, ByteOrderMark.UTF_16LE, ByteOrderMark.UTF_16BE)
            .get();
    this.lines =
        new BufferedReader(
            new InputStreamReader(in, in.hasBOM() ? in.getBOMCharsetName() : "UTF-8"));
    for (int characters = 0;
        head.size() < HEAD_LINES && (characters < HEAD_CHARACTERS || head.size() < 10); ) {
      String line = lines.readLine();
      if (line == null) {
        break;
      }
      head.add(line);
      characters += line.length();
    }
  }

  /** Empty for an empty file. */
  Optional<TextFormat> format(Wanted wanted) {
    if (head.size() < HEAD_LINES && head.stream().allMatch(String::isBlank)) {
      return Optional.empty();
    }
    try {
      if (head.stream().anyMatch(line -> line.indexOf(0) >= 0)
          || head.stream().allMatch(String::isBlank)) {
        throw new IllegalArgumentException(
            "its start is not text; expected Parquet, or LIBSVM or CSV in UTF-8 or with a byte order mark");
      }
      return LibSvm.recognise(head, wanted).or(() -> Optional.of(new Csv(head, wanted)));
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(describe(e), e);
    }
  }

  /** Samples, and in place of a bad line the text of its problem. */
  Iterator<Serializable> items(TextFormat format) {
    AtomicLong number = new AtomicLong();
    return Stream.concat(head.stream(), lines.lines())
        .map(line -> item(format, number.incrementAndGet(), line))
        .filter(Objects::nonNull)
        .iterator();
  }

  private @Nullable Serializable item(TextFormat format, long number, String line) {
    try {
      return format.read(number, line);
    } catch (IllegalArgumentException e) {
      return describe(new BadLine(number, e));
    }
  }

  private String describe(IllegalArgumentException problem) {
    return name + ", " + problem.getMessage() + ".";
  }

  @Override
  public void close() throws IOException {
    lines.close();
  }
}
