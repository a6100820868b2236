package io.sparkcollectives.examples.input;

import io.sparkcollectives.examples.input.InputOptions.LabelType;
import java.util.List;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Lines of {@code label index:value ...}, with comments after '#'. */
record LibSvmFormat(TextFile file, DecimalMark mark) implements TextFormat {
  private static final Pattern LABEL_AND_FIRST_VALUE =
      Pattern.compile("(\\S+)\\s+(?:qid:\\S+\\s+)?\\d+:(\\S+)(?:\\s.*)?");
  private static final Pattern SPACE = Pattern.compile("\\s+");
  private static final Pattern ENTRY = Pattern.compile("(\\d{1,9}):(.+)");

  /** A file is LIBSVM if at least half of its first lines of several words start as LIBSVM's do. */
  static Optional<TextFormat> detect(TextFile file, List<String> head) {
    List<String> lines = head.stream().map(LibSvmFormat::withoutComment).toList();
    long matching =
        lines.stream()
            .map(LABEL_AND_FIRST_VALUE::matcher)
            .filter(line -> line.matches() && isLabel(line.group(1), file))
            .filter(line -> DecimalMark.isNumber(line.group(2)))
            .count();
    if (matching == 0 || 2 * matching < lines.stream().filter(SPACE.asPredicate()).count()) {
      return Optional.empty();
    }
    Stream<String> values = lines.stream().flatMap(line -> Stream.of(line.split("[\\s:]+", -1)));
    return Optional.of(
        new LibSvmFormat(file, DecimalMark.detect(file.options(), values, DecimalMark.POINT)));
  }

  private static boolean isLabel(String word, TextFile file) {
    return DecimalMark.isNumber(word)
        || (file.options().labelType != LabelType.KEY && word.matches("\\p{L}+"));
  }

  /** The indexes in the files count from 1, unless any file has an index 0. */
  static SampleSet toZeroBased(SampleSet samples, Consumer<String> notes) {
    if (!samples.rows().filter(row -> row.values().length > 0 && row.index(0) == 0).isEmpty()) {
      notes.accept("The indexes start at 0, so index 0 is feature 1.");
      return samples;
    }
    int width = Math.max(0, samples.width() - 1);
    return new SampleSet(
        samples.rows().map(Sample::withIndicesLoweredByOne), samples.count(), width);
  }

  private static String withoutComment(String line) {
    return line.split("#", 2)[0].strip();
  }

  @Override
  public Stream<Sample> samples(Stream<String> lines) {
    AtomicLong number = new AtomicLong();
    return lines
        .peek(line -> number.incrementAndGet())
        .map(LibSvmFormat::withoutComment)
        .filter(line -> !line.isEmpty())
        .map(line -> file.atLine(number.get(), () -> sample(line)));
  }

  private Sample sample(String line) {
    List<String> words = SPACE.splitAsStream(line).filter(w -> !w.startsWith("qid:")).toList();
    if (words.isEmpty() || words.get(0).contains(":")) {
      throw new BadInputException("it starts with no label; expected 'label index:value ...'");
    }
    SortedMap<Integer, Double> entries = new TreeMap<>();
    for (String word : words.subList(1, words.size())) {
      Matcher entry = ENTRY.matcher(word);
      if (!entry.matches()) {
        throw new BadInputException(
            "it has '%s'; expected index:value, with an index from 0 to 999999999", word);
      }
      int index = Integer.parseInt(entry.group(1));
      if (entries.put(index, mark.parse(entry.group(2), entry.group(1))) != null) {
        throw new BadInputException("it has index %d twice; expected it once", index);
      }
    }
    if (!isLabel(words.get(0), file)) {
      throw new BadInputException(
          "it starts with '%s'; expected a number or a word as the label", words.get(0));
    }
    int[] indices = entries.keySet().stream().mapToInt(i -> i).toArray();
    double[] values = entries.values().stream().mapToDouble(v -> v).toArray();
    return Labels.sample(file.options(), words.get(0), mark, indices, values);
  }

  @Override
  public List<String> featureNames() {
    return List.of();
  }
}
