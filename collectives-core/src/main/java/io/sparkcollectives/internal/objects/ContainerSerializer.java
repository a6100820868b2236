package io.sparkcollectives.internal.objects;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.Serializer;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * Serializes the JDK's non-public collections, such as those of {@code List.of} and views. They
 * arrive as ordinary lists, sets and maps with the same elements in the same order.
 */
final class ContainerSerializer extends Serializer<Object> {
  @Override
  public void write(Kryo kryo, Output out, Object value) {
    Object plain;
    if (value instanceof Map<?, ?> map) {
      plain =
          map instanceof SortedMap<?, ?> sorted ? new TreeMap<>(sorted) : new LinkedHashMap<>(map);
    } else if (value instanceof Set<?> set) {
      plain = set instanceof SortedSet<?> sorted ? new TreeSet<>(sorted) : new LinkedHashSet<>(set);
    } else {
      plain = new ArrayList<>((Collection<?>) value);
    }
    kryo.writeClassAndObject(out, plain);
  }

  @Override
  public Object read(Kryo kryo, Input in, Class<Object> type) {
    return kryo.readClassAndObject(in);
  }
}
