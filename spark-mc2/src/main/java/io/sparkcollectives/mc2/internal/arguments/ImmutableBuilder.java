package io.sparkcollectives.mc2.internal.arguments;

import io.sparkcollectives.internal.util.Unchecked;
import java.util.function.Consumer;

/** The base of a builder whose setters return a changed copy. Only a new copy's fields change. */
public abstract class ImmutableBuilder<B> implements Cloneable {
  /** Returns a shallow copy of this builder, with the change applied. */
  @SuppressWarnings("unchecked")
  protected B with(Consumer<B> change) {
    B copy = (B) Unchecked.call(this::clone);
    change.accept(copy);
    return copy;
  }
}
