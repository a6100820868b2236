package io.sparkcollectives;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How elements from different ranks are combined. Sums and products of integer tensors wrap, as in
 * Java.
 */
public final class ReduceOp implements Serializable {
  private static final long serialVersionUID = 1;

  public static final ReduceOp SUM = builtIn("SUM");
  public static final ReduceOp PROD = builtIn("PROD");

  /** As {@link Math#min}: NaN wins. */
  public static final ReduceOp MIN = builtIn("MIN");

  /** As {@link Math#max}: NaN wins. */
  public static final ReduceOp MAX = builtIn("MAX");

  /** The mean, correct even where the sum would overflow. Integers round towards zero. */
  public static final ReduceOp AVG = builtIn("AVG");

  /** Bitwise and, for integers. */
  public static final ReduceOp BAND = builtIn("BAND");

  /** Bitwise or, for integers. */
  public static final ReduceOp BOR = builtIn("BOR");

  /** Bitwise exclusive or, for integers. */
  public static final ReduceOp BXOR = builtIn("BXOR");

  /** A user's own reduction. It must be associative. */
  @FunctionalInterface
  public interface Reducer extends Serializable {
    /**
     * Sets {@code leftInOut} to {@code leftInOut ⊕ right} and leaves {@code right} unchanged. Both
     * hold the same whole rows (along axis 0) of the tensor being reduced, not always all of them.
     * Unless the reducer is commutative, the left one comes from the lower ranks.
     */
    void reduce(Tensor leftInOut, Tensor right) throws Exception;
  }

  private final String name;
  private final boolean commutative;
  private final @Nullable Reducer reducer;

  private ReduceOp(String name, boolean commutative, @Nullable Reducer reducer) {
    this.name = name;
    this.commutative = commutative;
    this.reducer = reducer;
  }

  private static ReduceOp builtIn(String name) {
    return new ReduceOp(name, true, null);
  }

  /**
   * Makes a reducer from your own function. Ranks compare the name to check that they agree. A
   * reducer that is not commutative is applied in rank order.
   */
  public static ReduceOp of(String name, boolean commutative, Reducer reducer) {
    require(!Checks.present(name, "name").isBlank(), "A reducer needs a name; found '%s'.", name);
    return new ReduceOp(name, commutative, Checks.present(reducer, "reducer"));
  }

  public String name() {
    return name;
  }

  public boolean isCommutative() {
    return commutative;
  }

  /** The function given to {@link #of}; empty for the built-in reducers. */
  public Optional<Reducer> reducer() {
    return Optional.ofNullable(reducer);
  }

  /** Keeps {@code ==} working on the constants after they have travelled to an executor. */
  private Object readResolve() {
    return Stream.of(SUM, PROD, MIN, MAX, AVG, BAND, BOR, BXOR)
        .filter(op -> reducer == null && op.name.equals(name))
        .findAny()
        .orElse(this);
  }

  @Override
  public String toString() {
    return name;
  }
}
