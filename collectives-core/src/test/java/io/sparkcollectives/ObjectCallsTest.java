package io.sparkcollectives;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.local.LocalGroup;
import java.time.Instant;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class ObjectCallsTest {
  record Point(String name, List<Integer> path, Optional<Instant> seen) {}

  /** A class that is not serializable, and has no constructor that Kryo could call. */
  static final class Counts {
    final Map<String, Integer> byWord = new TreeMap<>(Comparator.reverseOrder());

    Counts(String word) {
      byWord.put(word, 1);
    }
  }

  static Stream<Arguments> values() {
    List<Integer> shared = List.of(1, 2);
    return Stream.of(
            "text",
            new Point("p", List.of(1, 2), Optional.of(Instant.ofEpochSecond(5))),
            Map.of("a", Set.of(1L)),
            new ArrayList<>(List.of(shared, shared)),
            Arrays.asList(1, null),
            Collections.unmodifiableList(new ArrayList<>(List.of(3))),
            new ConcurrentHashMap<>(Map.of(1, 2)),
            new EnumMap<>(Map.of(Algorithm.RING, 1)),
            EnumSet.of(Algorithm.TREE),
            new UUID(1, 2),
            LocalDate.of(2020, 2, 29),
            new java.math.BigDecimal("1.50"),
            BitSet.valueOf(new long[] {5}),
            new double[][] {{1}, {2, 3}},
            Tensor.of(new float[] {1, 2, 3, 4}, 2, 2).slice(1, 2).to(ElementType.BFLOAT16))
        .map(value -> Arguments.of(value));
  }

  @ParameterizedTest
  @MethodSource("values")
  void broadcastsAnyObject(Object value) {
    for (Object copy :
        LocalGroup.run(2, comm -> comm.broadcastObject(comm.rank() == 1 ? value : null, 1))) {
      assertThat(copy).isEqualTo(value);
    }
  }

  @Test
  void gathersAndMergesInRankOrder() {
    LocalGroup.forEach(
        5,
        comm -> {
          String mine = "x".repeat(comm.rank());
          List<String> all = List.of("", "x", "xx", "xxx", "xxxx");
          assertThat(comm.allGatherObjects(mine)).isEqualTo(all);
          assertThat(comm.gatherObjects(mine, 3)).isEqualTo(comm.rank() == 3 ? all : List.of());
          assertThat(comm.allReduceObject("r" + comm.rank(), String::concat))
              .isEqualTo("r0r1r2r3r4");
          Counts counts =
              comm.allReduceObject(
                  new Counts(comm.rank() % 2 == 0 ? "even" : "odd"),
                  (low, high) -> {
                    high.byWord.forEach(
                        (word, count) -> low.byWord.merge(word, count, Integer::sum));
                    return low;
                  });
          assertThat(counts.byWord).containsExactly(Map.entry("odd", 2), Map.entry("even", 3));
        });
  }
}
