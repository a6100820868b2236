package io.sparkcollectives.internal.digest;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.spark.ScalaInterop;
import io.sparkcollectives.internal.spark.SparkObjects;
import io.sparkcollectives.internal.spark.SparkTasks;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.util.Fingerprint;
import io.sparkcollectives.internal.util.Unchecked;
import java.io.Externalizable;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.IdentityHashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** Adds objects of any class to a digest, by the values of their fields. */
public final class ObjectDigester {
  /** A tensor is converted to doubles in pieces of this many values, to save heap. */
  private static final int PIECE_VALUES = 1 << 14;

  /** A class's serializable fields; empty if they are inaccessible or it serializes itself. */
  private static final ClassValue<Optional<List<Field>>> FIELDS =
      new ClassValue<>() {
        @Override
        protected Optional<List<Field>> computeValue(Class<?> type) {
          List<Field> fields =
              Stream.<Class<?>>iterate(type, Objects::nonNull, Class::getSuperclass)
                  .flatMap(each -> Stream.of(each.getDeclaredFields()))
                  .filter(
                      field -> (field.getModifiers() & (Modifier.STATIC | Modifier.TRANSIENT)) == 0)
                  .sorted(Comparator.comparing(Field::getName))
                  .toList();
          boolean readable =
              !type.getModule().isNamed()
                  && !writesItself(type)
                  && fields.stream().allMatch(Field::trySetAccessible);
          return readable ? Optional.of(fields) : Optional.empty();
        }
      };

  private final OutputDigest digest;

  /** The objects visited in the current item, so that cycles of references end. */
  private Set<Object> seen = Set.of();

  private ObjectDigester(OutputDigest digest) {
    this.digest = digest;
  }

  public static <T> OutputDigest.Digester<T> of() {
    return digest -> {
      ObjectDigester objects = new ObjectDigester(digest);
      return item -> digest.endItem(objects.item(item));
    };
  }

  private static boolean writesItself(Class<?> type) {
    return Externalizable.class.isAssignableFrom(type)
        || Stream.of(type.getDeclaredMethods())
            .anyMatch(method -> method.getName().matches("write(Object|Replace)"));
  }

  private long item(@Nullable Object item) {
    seen = Collections.newSetFromMap(new IdentityHashMap<>(4));
    try {
      return value(item, 0, 0);
    } catch (RuntimeException | StackOverflowError unreadableFields) {
      ByteBuffer bytes = SparkTasks.serializer().serialize(item, ScalaInterop.anyTag());
      return UnsafeRows.hash(ByteBuffer.allocate(bytes.remaining()).put(bytes).array());
    }
  }

  // Each method below adds the floating-point values that it meets, and gives a hash of the rest.

  private long value(@Nullable Object value, int column, long place) {
    if (value == null) {
      return 0;
    } else if (value instanceof Double || value instanceof Float) {
      digest.add(column, place, ((Number) value).doubleValue());
      return 1;
    } else if (value instanceof Long
        || value instanceof Integer
        || value instanceof Short
        || value instanceof Byte) {
      return Fingerprint.mix(1, ((Number) value).longValue());
    } else if (value instanceof CharSequence
        || value instanceof Boolean
        || value instanceof Character
        || value instanceof BigDecimal) {
      return Fingerprint.of(value.toString());
    } else if (value instanceof Enum<?> constant) {
      return Fingerprint.of(constant.name());
    } else if (value instanceof byte[] bytes) {
      return UnsafeRows.hash(bytes);
    } else if (value instanceof double[] values) {
      digest.add(column, place, values, values.length);
      return values.length;
    } else if (value instanceof float[] values) {
      return tensor(Tensor.of(values), column, place);
    } else if (value instanceof Tensor tensor) {
      return tensor(tensor, column, place);
    }
    return seen.add(value) ? parts(value, column, place) : 2;
  }

  private long parts(Object value, int column, long place) {
    if (value instanceof Row row) {
      return fields(row.length(), row::get, column, place);
    } else if (value instanceof Map.Entry<?, ?> entry) {
      return entry(entry.getKey(), entry.getValue(), column, place);
    } else if (value instanceof Tuple2<?, ?> pair) {
      return entry(pair._1(), pair._2(), column, place);
    } else if (value instanceof Map<?, ?> map) {
      return elements(map.entrySet().iterator(), false, column, place);
    } else if (value instanceof Collection<?> all) {
      return elements(all.iterator(), !(all instanceof Set), column, place);
    } else if (value instanceof scala.collection.Iterable<?> all) {
      boolean unordered =
          all instanceof scala.collection.Set || all instanceof scala.collection.Map;
      return elements(ScalaInterop.toJava(all.iterator()), !unordered, column, place);
    } else if (value.getClass().isArray()) {
      Stream<Object> all =
          IntStream.range(0, Array.getLength(value)).mapToObj(i -> Array.get(value, i));
      return elements(all.iterator(), true, column, place);
    }
    List<Field> all = FIELDS.get(value.getClass()).orElse(null);
    return all == null
        ? UnsafeRows.hash(SparkObjects.write(value))
        : fields(all.size(), i -> Unchecked.call(() -> all.get(i).get(value)), column, place);
  }

  private long fields(int count, IntFunction<@Nullable Object> field, int column, long place) {
    long hash = 3;
    for (int i = 0; i < count; i++) {
      int own = OutputDigest.column(column, i);
      hash = Fingerprint.mix(hash, value(field.apply(i), own, Fingerprint.mix(place, i)));
    }
    return hash;
  }

  /** Adds a map's entry or a pair. The key's hash serves as the value's position. */
  private long entry(@Nullable Object key, @Nullable Object value, int column, long place) {
    long hash = value(key, OutputDigest.column(column, 0), place);
    return Fingerprint.mix(
        hash, value(value, OutputDigest.column(column, 1), Fingerprint.mix(place, hash)));
  }

  private long elements(Iterator<?> elements, boolean ordered, int column, long place) {
    long hash = 4;
    for (long i = 0; elements.hasNext(); i++) {
      long position = ordered ? i : 0;
      hash +=
          Fingerprint.mix(
              position, value(elements.next(), column, Fingerprint.mix(place, position)));
    }
    return hash;
  }

  private long tensor(Tensor tensor, int column, long place) {
    Span values = Span.of(tensor);
    long hash = Fingerprint.of(tensor.shape());
    for (int from = 0, count; from < values.count(); from += count) {
      count = Math.min(PIECE_VALUES, values.count() - from);
      Span piece = values.slice(from, count);
      if (values.type().isInteger()) {
        hash = Fingerprint.mix(hash, UnsafeRows.hash(piece.toBytes()));
      } else {
        digest.add(
            column, place + from, (double[]) piece.copyAs(ElementType.FLOAT64).array(), count);
      }
    }
    return hash;
  }
}
