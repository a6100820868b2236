package io.sparkcollectives.internal.placement;

import io.sparkcollectives.internal.spark.ScalaInterop;
import io.sparkcollectives.internal.spark.SparkTasks;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.util.Fingerprint;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.util.Iterator;
import java.util.function.Function;
import java.util.function.Predicate;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** The format of an RDD's items, which uses the application's serializer. */
final class ObjectFormat<T> implements ItemFormat<T> {
  private static final long serialVersionUID = 1;

  @Override
  public Function<T, Hashes> hasher() {
    return new Hasher()::hashes;
  }

  @Override
  public ItemFormat.ItemWriter<T> writer(OutputStream chunk) {
    // A serializer instance serves one stream at a time.
    SerializationStream stream = SparkTasks.serializer().serializeStream(chunk);
    return new ItemFormat.ItemWriter<>() {
      @Override
      public void write(T item) {
        stream.writeObject(item, ScalaInterop.<T>anyTag());
      }

      @Override
      public void finish() {
        stream.close();
      }
    };
  }

  @SuppressWarnings("unchecked")
  static <T> Iterator<T> read(Iterator<byte[]> chunks) {
    SerializerInstance serializer = SparkTasks.serializer();
    Function<byte[], scala.collection.Iterator<Object>> items =
        chunk -> serializer.deserializeStream(new ByteArrayInputStream(chunk)).asIterator();
    return (Iterator<T>) ScalaInterop.toJava(ScalaInterop.flatMap(chunks, items));
  }

  /** Hashes what an object holds. Its own hashCode may differ between JVMs, and is too short. */
  private static final class Hasher {
    private static final int OBJECT_BYTES = 32;

    private final SerializerInstance serializer = SparkTasks.serializer();
    private long bytes;

    Hashes hashes(@Nullable Object item) {
      bytes = 0;
      if (item instanceof Tuple2<?, ?> pair) {
        long key = hash(pair._1());
        return new Hashes(key, Fingerprint.mix(key, hash(pair._2())), bytes);
      }
      long content = hash(item);
      long size = bytes;
      return new Hashes(
          item instanceof Row row ? fields(row, Hasher::isExact) : content, content, size);
    }

    private static boolean isExact(@Nullable Object value) {
      return value instanceof String || value instanceof Long || value instanceof Integer;
    }

    private long hash(@Nullable Object value) {
      bytes += OBJECT_BYTES;
      if (value == null) {
        return 0;
      } else if (value instanceof Long || value instanceof Integer) {
        return Fingerprint.mix(value instanceof Long ? 1 : 2, ((Number) value).longValue());
      } else if (value instanceof Double number) {
        return Fingerprint.mix(3, Double.doubleToLongBits(number));
      } else if (value instanceof String text) {
        bytes += text.length();
        return Fingerprint.of(text);
      } else if (value instanceof Row row) {
        return fields(row, field -> true); // A serialized Row would include its schema.
      }
      ByteArrayOutputStream out = new ByteArrayOutputStream();
      try (SerializationStream stream = serializer.serializeStream(out)) {
        stream.writeObject(value, ScalaInterop.anyTag());
      }
      bytes += out.size();
      return UnsafeRows.hash(out.toByteArray());
    }

    private long fields(Row row, Predicate<@Nullable Object> included) {
      long hash = 4;
      for (int i = 0; i < row.length(); i++) {
        hash = included.test(row.get(i)) ? Fingerprint.mix(hash, hash(row.get(i))) : hash;
      }
      return hash;
    }
  }
}
