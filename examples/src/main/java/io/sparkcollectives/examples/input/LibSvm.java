package io.sparkcollectives.examples.input;

import java.util.List;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Lines of {@code label index:value ...}, with indices from 1 and comments after '#'. */
record LibSvm(Wanted wanted, Numbers numbers) implements TextFormat {
  private static final Pattern LINE =
      Pattern.compile("[-+\\d.,eE]+\\s+(qid:\\S+\\s+)?\\d+:[^\\s:]+(\\s.*)?");
  private static final Pattern SPACE = Pattern.compile("\\s+");
  private static final Pattern ENTRY = Pattern.compile("(\\d{1,9}):(.+)");

  static Optional<TextFormat> recognise(List<String> head, Wanted wanted) {
    if (head.stream().noneMatch(line -> LINE.matcher(line.strip()).matches())) {
      return Optional.empty();
    }
    Stream<String> values =
        head.stream().flatMap(line -> Stream.of(data(line).split("[\\s:]+", -1)));
    return Optional.of(new LibSvm(wanted, Numbers.of(wanted.decimal(), values, Numbers.POINT)));
  }

  private static String data(String line) {
    return (line.contains("#") ? line.substring(0, line.indexOf('#')) : line).strip();
  }

  @Override
  public @Nullable Sample read(long number, String line) {
    if (data(line).isEmpty()) {
      return null;
    }
    List<String> words =
        SPACE.splitAsStream(data(line)).filter(word -> !word.startsWith("qid:")).toList();
    if (words.isEmpty() || words.get(0).contains(":")) {
      throw new IllegalArgumentException(
          "it starts with no label; expected 'label index:value ...'");
    }
    SortedMap<Integer, Double> entries = new TreeMap<>();
    for (String word : words.subList(1, words.size())) {
      Matcher entry = ENTRY.matcher(word);
      int index = entry.matches() ? Integer.parseInt(entry.group(1)) : 0;
      if (index < 1) {
        throw new IllegalArgumentException(
            "it has '" + word + "'; expected index:value, with an index from 1 to 999999999");
      }
      if (entries.put(index - 1, numbers.parse(entry.group(2), entry.group(1))) != null) {
        throw new IllegalArgumentException("it has index " + index + " twice; expected it once");
      }
    }
    if (!Numbers.isNumber(words.get(0))) {
      throw new IllegalArgumentException(
          "it starts with '" + words.get(0) + "'; expected a number as the label");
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
