package io.sparkcollectives.ml.internal.mllib;

import java.util.Random;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import org.apache.commons.math3.distribution.PoissonDistribution;
import org.apache.spark.util.random.BernoulliSampler;
import org.apache.spark.util.random.XORShiftRandom;
import scala.reflect.ClassTag$;

/** MLlib's random draws. Its trees draw for the rows of each partition in their order. */
public final class MllibDraws {
  private MllibDraws() {}

  /** Draws 1 for a row that is in the sample from which thresholds are found, and else 0. */
  public static IntSupplier sample(long seed, int partition, double fraction) {
    // RDD.sample draws a seed for each partition in turn.
    Random seeds = new Random(new XORShiftRandom(seed).nextInt());
    for (int earlier = 0; earlier < partition; earlier++) {
      seeds.nextLong();
    }
    var sampler = new BernoulliSampler<>(fraction, ClassTag$.MODULE$.Any());
    sampler.setSeed(seeds.nextLong());
    return sampler::sample;
  }

  /** Draws how often a row is in a bag. */
  public static IntSupplier bag(long seed, int partition, double rate, boolean withReplacement) {
    if (withReplacement) {
      PoissonDistribution poisson = new PoissonDistribution(rate);
      poisson.reseedRandomGenerator(seed + partition + 1);
      return poisson::sample;
    }
    Random random = new XORShiftRandom(seed + partition + 1);
    return () -> random.nextDouble() < rate ? 1 : 0;
  }

  /**
   * Draws ALS's first factors for the ids of one of its blocks, in ascending order.
   *
   * @param side 0 for users and 1 for items
   */
  public static Supplier<float[]> factors(long seed, int side, int block, int rank) {
    Random seeds = new XORShiftRandom(seed);
    long ofUsers = seeds.nextLong();
    long ofSide = side == 0 ? ofUsers : seeds.nextLong();
    Random random =
        new XORShiftRandom(scala.util.hashing.package$.MODULE$.byteswap64(ofSide ^ block));
    return () -> {
      float[] factor = new float[rank];
      double squares = 0;
      for (int i = 0; i < rank; i++) {
        factor[i] = (float) random.nextGaussian();
        squares += (double) factor[i] * factor[i];
      }
      float scale = 1 / (float) Math.sqrt(squares);
      for (int i = 0; i < rank; i++) {
        factor[i] *= scale;
      }
      return factor;
    };
  }
}
