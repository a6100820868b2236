package io.sparkcollectives.examples.input;

import io.sparkcollectives.internal.util.Generator;
import java.io.BufferedReader;
import java.util.List;

/** How one text file becomes samples. */
interface TextFormat {
  /** Gives one sample after the other, and then null. Throws {@link TextFile.BadLine}. */
  Generator<Sample> samples(BufferedReader text);

  /** The features' names; empty if they have only numbers. */
  List<String> features();
}
