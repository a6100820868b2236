package io.sparkcollectives.internal.objects;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.Serializer;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import com.esotericsoftware.kryo.serializers.FieldSerializer;
import com.esotericsoftware.kryo.serializers.JavaSerializer;
import java.io.Serializable;
import java.lang.reflect.Modifier;
import java.util.Collection;
import java.util.Deque;
import java.util.Map;
import java.util.Queue;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.objenesis.strategy.StdInstantiatorStrategy;

/** Kryo, extended by what Spark's version lacks: records, immutable collections and modules. */
public final class KryoCodec implements ObjectCodec {
  private final Kryo kryo;

  /** Takes over a Kryo, whose registrations then apply but are not required. */
  public KryoCodec(Kryo kryo) {
    this.kryo = kryo;
    kryo.setRegistrationRequired(false);
    kryo.setDefaultSerializer(KryoCodec::fallback);
    kryo.addDefaultSerializer(Collection.class, KryoCodec::forContainer);
    kryo.addDefaultSerializer(Map.class, KryoCodec::forContainer);
  }

  /** A codec with no registrations, for ranks that run outside Spark. */
  public static ObjectCodec plain() {
    Kryo kryo = new Kryo();
    kryo.setClassLoader(Thread.currentThread().getContextClassLoader());
    kryo.setInstantiatorStrategy(
        new Kryo.DefaultInstantiatorStrategy(new StdInstantiatorStrategy()));
    return new KryoCodec(kryo);
  }

  private static Serializer<?> fallback(Kryo kryo, Class<?> type) {
    if (type.isRecord()) {
      return new RecordSerializer();
    }
    // The JDK's own fields are closed to reflection, but its classes can serialize themselves.
    boolean closed = type.getModule().isNamed() || Throwable.class.isAssignableFrom(type);
    return closed && Serializable.class.isAssignableFrom(type)
        ? new JavaSerializer()
        : new FieldSerializer<>(kryo, type);
  }

  private static Serializer<?> forContainer(Kryo kryo, Class<?> type) {
    boolean hidden = !Modifier.isPublic(type.getModifiers());
    if (type.getModule().isNamed() && hidden) {
      return new ContainerSerializer();
    }
    boolean rebuildable =
        Stream.of(type.getConstructors())
            .anyMatch(constructor -> constructor.getParameterCount() == 0);
    boolean ordered = Queue.class.isAssignableFrom(type) && !Deque.class.isAssignableFrom(type);
    // A priority queue would lose its comparator if it were rebuilt from its elements.
    return rebuildable && !ordered ? new Kryo().getDefaultSerializer(type) : fallback(kryo, type);
  }

  @Override
  public byte[] encode(@Nullable Object value) {
    try (Output out = new Output(4096, -1)) {
      kryo.writeClassAndObject(out, value);
      return out.toBytes();
    } catch (RuntimeException e) {
      String type = value == null ? "null" : value.getClass().getName();
      throw new IllegalArgumentException(
          "Kryo cannot serialize a " + type + ": " + e.getMessage(), e);
    }
  }

  @Override
  @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
  public <T> T decode(byte[] bytes) {
    return (T) kryo.readClassAndObject(new Input(bytes));
  }
}
