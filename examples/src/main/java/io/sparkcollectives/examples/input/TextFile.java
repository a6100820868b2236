package io.sparkcollectives.examples.input;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.commons.io.input.XmlStreamReader;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;

/**
 * One CSV or LIBSVM file, perhaps compressed. One task reads all of it, so that an error can name
 * its line.
 *
 * @param partitionColumns the columns and values of folders such as {@code year=2020} in its path
 */
record TextFile(String name, Map<String, String> partitionColumns, InputOptions options)
    implements Serializable {
  /** The character that Java's decoders put in place of bytes that are invalid in the encoding. */
  static final String UNDECODABLE = "\ufffd";

  private static final int HEAD_LINES = 1000;
  private static final int HEAD_CHARACTERS = 1 << 24;

  private BufferedReader open(Configuration conf) throws IOException {
    Path path = new Path(name);
    CompressionCodec codec = new CompressionCodecFactory(conf).getCodec(path);
    InputStream stored = path.getFileSystem(conf).open(path);
    InputStream bytes = codec == null ? stored : codec.createInputStream(stored);
    // Despite its name, this reader takes any text: a byte order mark overrides the charset.
    return new BufferedReader(
        XmlStreamReader.builder().setCharset(options.encoding).setInputStream(bytes).get());
  }

  /** Detects the format from the file's first lines. A blank file has none. */
  Optional<TextFormat> format(Configuration conf) throws IOException {
    List<String> head = new ArrayList<>();
    try (BufferedReader text = open(conf)) {
      int characters = 0;
      for (String line; head.size() < HEAD_LINES && (line = text.readLine()) != null; ) {
        head.add(line);
        characters += line.length();
        // Very wide tables must not fill the driver's memory.
        if (characters >= HEAD_CHARACTERS && head.size() >= 10) {
          break;
        }
      }
    }
    boolean blank = head.stream().allMatch(String::isBlank);
    if (blank && head.size() < HEAD_LINES) {
      return Optional.empty();
    } else if (blank || head.stream().anyMatch(line -> line.indexOf(0) >= 0)) {
      throw error(
          "its start is not text; expected Parquet, or LIBSVM or CSV in the encoding that --encoding names");
    }
    return LibSvmFormat.detect(this, head).or(() -> Optional.of(new CsvFormat(this, head)));
  }

  /** Must be called in a task, whose end closes the file. */
  Stream<Sample> samples(Configuration conf) throws IOException {
    Optional<TextFormat> format = format(conf);
    BufferedReader text = open(conf);
    TaskContext.get()
        .addTaskCompletionListener((TaskCompletionListener) task -> IOUtils.closeStream(text));
    return format.isEmpty() ? Stream.empty() : format.get().samples(text.lines());
  }

  /** Runs a parser, and puts the file's name and the line's number before its error. */
  <T> T atLine(long line, Supplier<T> parser) {
    try {
      return parser.get();
    } catch (BadInputException e) {
      throw error(line, String.valueOf(e.getMessage()));
    }
  }

  BadInputException error(long line, String problem) {
    return error("line " + line + ": " + problem);
  }

  BadInputException error(String problem) {
    return problem.contains(UNDECODABLE)
        ? new BadInputException(
            "%s, %s. The '?' is not %s; name the file's encoding with --encoding, such as windows-1252.",
            name, problem.replace(UNDECODABLE, "?"), options.encoding)
        : new BadInputException("%s, %s.", name, problem);
  }
}
