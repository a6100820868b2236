package io.sparkcollectives.examples.input;

import java.util.List;
import java.util.stream.Stream;

/** A parser for one text file, set up from that file's first lines. */
interface TextFormat {
  /** Parses all lines of the file, lazily. A bad one throws {@link BadInputException}. */
  Stream<Sample> samples(Stream<String> lines);

  /** Returns the features' names in lower case, or none if the format only numbers them. */
  List<String> featureNames();
}
