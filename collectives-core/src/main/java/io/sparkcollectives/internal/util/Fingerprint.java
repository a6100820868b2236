package io.sparkcollectives.internal.util;

/** 64-bit hashes that are the same in every JVM, for telling whether two ranks agree. */
public final class Fingerprint {
  private Fingerprint() {}

  public static long mix(long hash, long value) {
    long x = (hash + 0x9E3779B97F4A7C15L) * 0xBF58476D1CE4E5B9L + value;
    x = (x ^ (x >>> 31)) * 0x94D049BB133111EBL;
    return x ^ (x >>> 29);
  }

  public static long of(int[] values) {
    long hash = values.length;
    for (int value : values) {
      hash = mix(hash, value);
    }
    return hash;
  }

  public static long of(String text) {
    long hash = text.length();
    for (int i = 0; i < text.length(); i++) {
      hash = mix(hash, text.charAt(i));
    }
    return hash;
  }
}
