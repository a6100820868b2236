package io.sparkcollectives.examples.jobs;

import io.sparkcollectives.examples.input.Sample;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;

/** Arithmetic on plain arrays, by the BLAS that Spark ships. */
final class Vectors {
  private static final dev.ludovic.netlib.blas.BLAS NETLIB =
      dev.ludovic.netlib.blas.JavaBLAS.getInstance();

  private Vectors() {}

  static double dot(double[] a, double[] b) {
    return NETLIB.ddot(a.length, a, 1, b, 1);
  }

  static void addScaled(double factor, double[] values, double[] sums) {
    NETLIB.daxpy(values.length, factor, values, 1, sums, 1);
  }

  static double dot(Sample sample, double[] dense) {
    double sum = 0;
    for (int i = 0; i < sample.values().length; i++) {
      sum += sample.values()[i] * dense[sample.index(i)];
    }
    return sum;
  }

  static void addScaled(double factor, Sample sample, double[] sums, int offset) {
    for (int i = 0; i < sample.values().length; i++) {
      sums[offset + sample.index(i)] += factor * sample.values()[i];
    }
  }

  static <T> List<T> list(Iterator<T> items) {
    List<T> all = new ArrayList<>();
    items.forEachRemaining(all::add);
    return all;
  }
}
