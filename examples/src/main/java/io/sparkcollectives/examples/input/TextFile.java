package io.sparkcollectives.examples.input;

import io.sparkcollectives.internal.util.Generator;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Serializable;
import java.nio.charset.Charset;
import java.nio.charset.CharsetDecoder;
import java.nio.charset.CodingErrorAction;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.commons.io.ByteOrderMark;
import org.apache.commons.io.input.BOMInputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;

/**
 * One CSV or LIBSVM file, perhaps compressed. It is read from its start, so that lines have
 * numbers.
 *
 * @param folders the columns that its path gives, as Spark's {@code year=2020} does
 */
record TextFile(String name, Map<String, String> folders) implements Serializable {
  /** Stands for bytes that are no text in the encoding. No real text has it. */
  static final String UNREADABLE = "\uffff";

  private static final int HEAD_LINES = 1000;
  private static final int HEAD_CHARACTERS = 1 << 24;

  /** A problem, and the line that has it. */
  static final class BadLine extends IllegalArgumentException {
    private static final long serialVersionUID = 1;

    BadLine(long number, @Nullable String problem) {
      super("line " + number + ": " + problem);
    }
  }

  private BufferedReader open(Configuration conf, Wanted wanted) throws IOException {
    Path path = new Path(name);
    CompressionCodec codec = new CompressionCodecFactory(conf).getCodec(path);
    InputStream raw = path.getFileSystem(conf).open(path);
    BOMInputStream in =
        BOMInputStream.builder()
            .setInputStream(codec == null ? raw : codec.createInputStream(raw))
            .setByteOrderMarks(ByteOrderMark.UTF_8, ByteOrderMark.UTF_16LE, ByteOrderMark.UTF_16BE)
            .get();
    CharsetDecoder decoder =
        Charset.forName(in.hasBOM() ? in.getBOMCharsetName() : wanted.text().encoding())
            .newDecoder()
            .onMalformedInput(CodingErrorAction.REPLACE)
            .onUnmappableCharacter(CodingErrorAction.REPLACE)
            .replaceWith(UNREADABLE);
    return new BufferedReader(new InputStreamReader(in, decoder));
  }

  private List<String> head(Configuration conf, Wanted wanted) throws IOException {
    List<String> head = new ArrayList<>();
    try (BufferedReader lines = open(conf, wanted)) {
      int characters = 0;
      for (String line = lines.readLine();
          line != null
              && head.size() < HEAD_LINES
              && (characters < HEAD_CHARACTERS || head.size() < 10);
          line = lines.readLine()) {
        head.add(line);
        characters += line.length();
      }
    }
    return head;
  }

  /** Empty for an empty file. */
  Optional<TextFormat> format(Configuration conf, Wanted wanted) throws IOException {
    List<String> head = head(conf, wanted);
    if (head.size() < HEAD_LINES && head.stream().allMatch(String::isBlank)) {
      return Optional.empty();
    }
    try {
      if (head.stream().anyMatch(line -> line.indexOf(0) >= 0)
          || head.stream().allMatch(String::isBlank)) {
        throw new IllegalArgumentException(
            "its start is not text; expected Parquet, or LIBSVM or CSV in the encoding that --encoding names");
      }
      return LibSvm.recognise(head, wanted).or(() -> Optional.of(new Csv(this, head, wanted)));
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(describe(e, wanted), e);
    }
  }

  /** In a task. Gives samples, and in place of the first bad line the text of its problem. */
  Iterator<Serializable> items(Configuration conf, Wanted wanted) throws IOException {
    Optional<TextFormat> format = format(conf, wanted);
    if (format.isEmpty()) {
      return Collections.emptyIterator();
    }
    BufferedReader text = open(conf, wanted);
    TaskContext.get()
        .addTaskCompletionListener((TaskCompletionListener) task -> IOUtils.closeStream(text));
    Generator<Sample> samples = format.get().samples(text);
    AtomicBoolean failed = new AtomicBoolean();
    return Generator.iterator(
        () -> {
          try {
            return failed.get() ? null : samples.next();
          } catch (BadLine e) {
            failed.set(true);
            return describe(e, wanted);
          }
        });
  }

  private String describe(IllegalArgumentException problem, Wanted wanted) {
    String text = name + ", " + problem.getMessage() + ".";
    return text.contains(UNREADABLE)
        ? text.replace(UNREADABLE, "?")
            + " The '?' is not "
            + wanted.text().encoding()
            + "; name the file's encoding with --encoding, such as windows-1252."
        : text;
  }
}
