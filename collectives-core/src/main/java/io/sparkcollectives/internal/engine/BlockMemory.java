package io.sparkcollectives.internal.engine;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import java.util.HashMap;
import java.util.Map;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Maps a schedule's block numbers to memory. A block is read from its source until it is first
 * written. Writes go to its destination, or to scratch space if it has none. So a schedule that
 * works in place can also leave its input unchanged.
 */
public record BlockMemory(
    ElementType type,
    IntUnaryOperator counts,
    Locator sources,
    Locator destinations,
    @Nullable Map<Integer, Span> written) {
  /** Finds a block's memory; null if it has none here. */
  public interface Locator {
    @Nullable Span find(int block);
  }

  /** {@code counts} gives the lengths of the blocks that have no destination. */
  public static BlockMemory of(
      ElementType type, IntUnaryOperator counts, Locator sources, Locator destinations) {
    return new BlockMemory(type, counts, sources, destinations, new HashMap<>());
  }

  public static BlockMemory inPlace(ElementType type, Locator all) {
    return new BlockMemory(type, block -> 0, all, all, null);
  }

  boolean isInPlace() {
    return written == null;
  }

  Span read(int block) {
    Span latest = written == null ? null : written.get(block);
    return latest != null
        ? latest
        : requireNonNull(sources.find(block), "a schedule read a block before it arrived");
  }

  Span write(int block) {
    if (written == null) {
      return read(block);
    }
    return written.computeIfAbsent(block, this::destination);
  }

  private Span destination(int block) {
    Span given = destinations.find(block);
    return given != null ? given : Span.allocate(type, counts.applyAsInt(block));
  }
}
