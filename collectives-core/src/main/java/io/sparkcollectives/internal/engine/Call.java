package io.sparkcollectives.internal.engine;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.internal.util.Fingerprint;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * What all ranks must agree on in one call. Parts that do not apply are null, empty or -1.
 *
 * @param detail a hash of whatever else must agree: shapes, counts, a topology
 */
public record Call(
    CallKind kind,
    Algorithm algorithm,
    @Nullable ElementType type,
    String reducer,
    int root,
    long length,
    long detail) {

  public static Call of(CallKind kind) {
    return new Call(kind, Algorithm.AUTO, null, "", -1, -1, 0);
  }

  public Call using(Algorithm forced) {
    return new Call(kind, forced, type, reducer, root, length, detail);
  }

  public Call values(ElementType elementType, long count) {
    return new Call(kind, algorithm, elementType, reducer, root, count, detail);
  }

  public Call reducing(ReduceOp op) {
    long hash =
        Fingerprint.mix(
            Fingerprint.of(op.name()),
            (op.isCommutative() ? 1 : 0) + (op.reducer().isPresent() ? 2 : 0));
    return new Call(kind, algorithm, type, op.name(), root, length, Fingerprint.mix(detail, hash));
  }

  public Call rootedAt(int rank) {
    return new Call(kind, algorithm, type, reducer, rank, length, detail);
  }

  public Call agreeingOn(long hash) {
    return new Call(kind, algorithm, type, reducer, root, length, Fingerprint.mix(detail, hash));
  }

  /** The ordinals of the kind, the algorithm and the element type, packed into one word. */
  long codes() {
    return kind.ordinal() | algorithm.ordinal() << 8 | (type == null ? 0xFF : type.ordinal()) << 16;
  }

  long fingerprint() {
    return Fingerprint.mix(Fingerprint.mix(Fingerprint.mix(codes(), root), length), detail);
  }

  /** The arguments for an error message, such as " with 1000 FLOAT32 values (SUM, root 2)". */
  String arguments() {
    StringJoiner extras = new StringJoiner(", ", " (", ")").setEmptyValue("");
    if (!reducer.isEmpty()) {
      extras.add(reducer);
    }
    if (root >= 0) {
      extras.add("root " + root);
    }
    if (algorithm != Algorithm.AUTO) {
      extras.add("using " + algorithm);
    }
    return (type == null ? "" : " with " + (length < 0 ? "" : length + " ") + type + " values")
        + extras;
  }
}
