package io.sparkcollectives.internal.spark;

import io.sparkcollectives.internal.objects.KryoCodec;
import io.sparkcollectives.internal.objects.ObjectCodec;
import io.sparkcollectives.internal.util.JavaObjects;
import java.io.Serializable;
import java.io.UncheckedIOException;
import org.apache.spark.SparkEnv;
import org.apache.spark.serializer.KryoSerializer;
import org.jspecify.annotations.Nullable;

/** Serializes users' objects, with Java serialization or the application's Kryo set-up. */
public final class SparkObjects {
  private record InKryo(byte[] bytes) implements Serializable {}

  private SparkObjects() {}

  public static ObjectCodec kryo() {
    return new KryoCodec(new KryoSerializer(SparkEnv.get().conf()).newKryo());
  }

  /** Tries Java serialization, which honours a class's own {@code writeObject}, and then Kryo. */
  public static byte[] write(@Nullable Object value) {
    try {
      return JavaObjects.write(value);
    } catch (UncheckedIOException notSerializable) {
      return JavaObjects.write(new InKryo(kryo().encode(value)));
    }
  }

  @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
  public static <T> T read(byte[] bytes) {
    Object value = JavaObjects.read(bytes, Object.class);
    return value instanceof InKryo encoded ? kryo().decode(encoded.bytes()) : (T) value;
  }
}
