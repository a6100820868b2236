package io.sparkcollectives.benchmarks;

import java.util.SplittableRandom;

/** Small whole numbers, whose sums are exact in any order, so that results can be compared. */
final class ExactInputs {
  private ExactInputs() {}

  static float[] floats(long seed, int count) {
    SplittableRandom random = new SplittableRandom(seed);
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = random.nextInt(-4, 5);
    }
    return values;
  }

  static float[] add(float[] into, float[] more) {
    for (int i = 0; i < into.length; i++) {
      into[i] += more[i];
    }
    return into;
  }
}
