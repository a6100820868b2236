package io.sparkcollectives.internal.objects;

import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Objects to bytes and back. An interface, so that Kryo loads only when objects travel. */
public interface ObjectCodec {
  /** Throws IllegalArgumentException for a value that cannot be serialized. */
  byte[] encode(@Nullable Object value);

  @SuppressWarnings("TypeParameterUnusedInFormals")
  <T> T decode(byte[] bytes);

  /** Makes the codec on first use. */
  static ObjectCodec lazy(Supplier<ObjectCodec> factory) {
    return new ObjectCodec() {
      private @Nullable ObjectCodec codec;

      private ObjectCodec codec() {
        if (codec == null) {
          codec = factory.get();
        }
        return codec;
      }

      @Override
      public synchronized byte[] encode(@Nullable Object value) {
        return codec().encode(value);
      }

      @Override
      @SuppressWarnings("TypeParameterUnusedInFormals")
      public synchronized <T> T decode(byte[] bytes) {
        return codec().decode(bytes);
      }
    };
  }
}
