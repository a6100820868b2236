package io.sparkcollectives;

/**
 * One thread's small arrays, which loops copy their operands into. Java 17 vectorises a loop only
 * over arrays with one shared index, and small arrays stay in the L1 cache.
 *
 * @hidden Public only for the library's other packages.
 */
@SuppressWarnings("InvalidBlockTag") // Error Prone does not know the tag @hidden.
public final class ScratchArrays {
  public static final int LENGTH = 2048;
  private static final ThreadLocal<ScratchArrays> PER_THREAD =
      ThreadLocal.withInitial(ScratchArrays::new);

  private final Storage[] arrays = new Storage[2 * ElementType.values().length];

  private final Span longs = Span.allocate(ElementType.INT64, LENGTH);
  private final Span doubles = Span.allocate(ElementType.FLOAT64, LENGTH);

  /** A long or double array that {@link Conversions} leaves alone, for its callers. */
  public Span wide(boolean integers) {
    return integers ? longs : doubles;
  }

  public static ScratchArrays own() {
    return PER_THREAD.get();
  }

  public Storage left(ElementType type) {
    return array(type, 2 * type.ordinal());
  }

  public Storage right(ElementType type) {
    return array(type, 2 * type.ordinal() + 1);
  }

  private Storage array(ElementType type, int index) {
    if (arrays[index] == null) {
      arrays[index] = Storage.allocate(type, LENGTH);
    }
    return arrays[index];
  }
}
