package io.sparkcollectives.internal.engine;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * The memory behind a schedule's block numbers. A block is read from its source until it is first
 * written; writes go to its home, or to scratch space if it has none. So a schedule that works in
 * place can also leave its input unchanged.
 */
public record Blocks(
    ElementType type,
    IntUnaryOperator counts,
    Locator sources,
    Locator homes,
    @Nullable Map<Integer, Span> written) {
  /** Where a block is, if anywhere. */
  public interface Locator {
    @Nullable Span find(int block);
  }

  /** {@code counts} is asked only for the blocks that have no home. */
  public static Blocks of(
      ElementType type, IntUnaryOperator counts, Locator sources, Locator homes) {
    return new Blocks(type, counts, sources, homes, new HashMap<>());
  }

  public static Blocks inPlace(ElementType type, Locator all) {
    return new Blocks(type, block -> 0, all, all, null);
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
    return written.computeIfAbsent(
        block,
        unused ->
            Objects.requireNonNullElseGet(
                homes.find(block), () -> Span.allocate(type, counts.applyAsInt(block))));
  }
}
