package io.sparkcollectives.examples.input;

import io.sparkcollectives.internal.util.Generator;
import java.io.BufferedReader;
import java.io.LineNumberReader;
import java.util.List;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Lines of {@code label index:value ...}, with comments after '#'. */
record LibSvm(Wanted wanted, Numbers numbers) implements TextFormat {
  private static final Pattern LINE =
      Pattern.compile("(\\S+)\\s+(?:qid:\\S+\\s+)?\\d+:(\\S+)(?:\\s.*)?");
  private static final Pattern SPACE = Pattern.compile("\\s+");
  private static final Pattern ENTRY = Pattern.compile("(\\d{1,9}):(.+)");

  static Optional<TextFormat> recognise(List<String> head, Wanted wanted) {
    List<String> lines =
        head.stream().map(LibSvm::data).filter(line -> SPACE.matcher(line).find()).toList();
    if (lines.isEmpty()
        || 2 * lines.stream().filter(line -> startsRight(line, wanted)).count() < lines.size()) {
      return Optional.empty();
    }
    Stream<String> values =
        head.stream().flatMap(line -> Stream.of(data(line).split("[\\s:]+", -1)));
    return Optional.of(
        new LibSvm(wanted, Numbers.of(wanted.text().decimal(), values, Numbers.POINT)));
  }

  private static boolean startsRight(String line, Wanted wanted) {
    Matcher start = LINE.matcher(line);
    return start.matches() && isLabel(start.group(1), wanted) && Numbers.isNumber(start.group(2));
  }

  private static boolean isLabel(String word, Wanted wanted) {
    return Numbers.isNumber(word) || (wanted.role() != Wanted.Role.KEY && word.matches("\\p{L}+"));
  }

  /** The samples have the indexes of the files. Those start at 1, unless any is 0. */
  static Samples fromFirstIndex(Samples samples, Consumer<String> notes) {
    if (!samples.rows().filter(row -> row.values().length > 0 && row.index(0) == 0).isEmpty()) {
      notes.accept("The indexes start at 0, so index 0 is feature 1.");
      return samples;
    }
    return new Samples(
        samples
            .rows()
            .map(
                row ->
                    new Sample(
                        row.label(),
                        row.key(),
                        IntStream.range(0, row.values().length)
                            .map(i -> row.index(i) - 1)
                            .toArray(),
                        row.values())),
        samples.count(),
        Math.max(0, samples.width() - 1));
  }

  private static String data(String line) {
    return (line.contains("#") ? line.substring(0, line.indexOf('#')) : line).strip();
  }

  @Override
  public Generator<Sample> samples(BufferedReader text) {
    LineNumberReader lines = new LineNumberReader(text);
    return () -> {
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        if (!data(line).isEmpty()) {
          try {
            return read(line);
          } catch (IllegalArgumentException e) {
            throw new TextFile.BadLine(lines.getLineNumber(), e.getMessage());
          }
        }
      }
      return null;
    };
  }

  private Sample read(String line) {
    List<String> words =
        SPACE.splitAsStream(data(line)).filter(word -> !word.startsWith("qid:")).toList();
    if (words.isEmpty() || words.get(0).contains(":")) {
      throw new IllegalArgumentException(
          "it starts with no label; expected 'label index:value ...'");
    }
    SortedMap<Integer, Double> entries = new TreeMap<>();
    for (String word : words.subList(1, words.size())) {
      Matcher entry = ENTRY.matcher(word);
      int index = entry.matches() ? Integer.parseInt(entry.group(1)) : -1;
      if (index < 0) {
        throw new IllegalArgumentException(
            "it has '" + word + "'; expected index:value, with an index from 0 to 999999999");
      }
      if (entries.put(index, numbers.parse(entry.group(2), entry.group(1))) != null) {
        throw new IllegalArgumentException("it has index " + index + " twice; expected it once");
      }
    }
    if (!isLabel(words.get(0), wanted)) {
      throw new IllegalArgumentException(
          "it starts with '" + words.get(0) + "'; expected a number or a word as the label");
    }
    return wanted.sample(
        words.get(0),
        numbers,
        entries.keySet().stream().mapToInt(i -> i).toArray(),
        entries.values().stream().mapToDouble(v -> v).toArray());
  }

  @Override
  public List<String> features() {
    return List.of();
  }
}
