package io.sparkcollectives.internal.objects;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Suppliers;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Turns objects into bytes and back. An interface, so that Kryo loads only if objects travel. */
public interface ObjectCodec {
  /** Throws IllegalArgumentException for a value that cannot be serialized. */
  byte[] encode(@Nullable Object value);

  @SuppressWarnings("TypeParameterUnusedInFormals")
  <T> T decode(byte[] bytes);

  /** A thread-safe codec that calls the factory on first use. */
  static ObjectCodec lazy(Supplier<ObjectCodec> factory) {
    var codec = Suppliers.<ObjectCodec>memoize(factory::get);
    return new ObjectCodec() {
      @Override
      public synchronized byte[] encode(@Nullable Object value) {
        return requireNonNull(codec.get()).encode(value);
      }

      @Override
      @SuppressWarnings("TypeParameterUnusedInFormals")
      public synchronized <T> T decode(byte[] bytes) {
        return requireNonNull(codec.get()).decode(bytes);
      }
    };
  }
}
