package io.sparkcollectives.mc2;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.local.LocalGroup;
import io.sparkcollectives.mc2.Searches.Match;
import io.sparkcollectives.mc2.internal.nearest.LocalSearch;
import io.sparkcollectives.mc2.internal.nearest.SearchSpec;
import io.sparkcollectives.mc2.internal.nearest.ShardedItems;
import io.sparkcollectives.mc2.internal.nearest.VectorPage;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.function.DoubleSupplier;
import java.util.function.IntFunction;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Compares the search with a float64 loop over all pairs, on data that rounding gets wrong. */
class SearchTest {
  enum Data {
    NORMAL,
    FAR_FROM_THE_ORIGIN,
    DISTANT_CLUSTERS,
    BEYOND_FLOAT32,
    TIES,
    TINY,
    HUGE,
    MIXED_SIZES,
    /** Every element is rounded the same way, so the errors add up to nearly the bound. */
    WORST_ROUNDING
  }

  private static double[] draw(Data data, Random random, int width) {
    int sign = random.nextBoolean() ? 1 : -1;
    double size = Math.pow(10, random.nextInt(200) - 100);
    double half = 0x1p-8 + (random.nextBoolean() ? 0x1p-15 : -0x1p-15);
    boolean zero = random.nextBoolean();
    DoubleSupplier element =
        switch (data) {
          case NORMAL -> () -> (float) random.nextGaussian();
          case FAR_FROM_THE_ORIGIN -> () -> (float) (1000 + random.nextGaussian() / 1000);
          case DISTANT_CLUSTERS -> () -> (float) (1000 * sign + random.nextGaussian() / 100);
          case BEYOND_FLOAT32 -> () -> 1e6 + random.nextGaussian() * 1e-9;
          case TIES -> () -> 1 + random.nextInt(2);
          case TINY -> () -> random.nextGaussian() * 1e-120;
          case HUGE -> () -> random.nextGaussian() * 1e120;
          case MIXED_SIZES -> () -> random.nextGaussian() * size;
          case WORST_ROUNDING ->
              () -> zero ? 0x1p-40 : sign * (1 + half + random.nextGaussian() * 0x1p-16);
        };
    return DoubleStream.generate(element).limit(width).toArray();
  }

  private static List<double[]> draw(Data data, int seed, int count, int width) {
    Random random = new Random(seed);
    return IntStream.range(0, count).mapToObj(i -> draw(data, random, width)).toList();
  }

  private static double score(Metric metric, double[] query, double[] item) {
    double sum = 0;
    for (int i = 0; i < query.length; i++) {
      sum += metric == Metric.L2 ? (query[i] - item[i]) * (query[i] - item[i]) : query[i] * item[i];
    }
    return switch (metric) {
      case L2 -> Math.sqrt(sum);
      case COSINE -> sum / (Searches.norm(query) * Searches.norm(item));
      case DOT -> sum;
    };
  }

  private static List<List<Match>> overAllPairs(
      Metric metric, int k, List<double[]> queries, List<double[]> items) {
    Comparator<Match> order = Comparator.comparingDouble(Match::score);
    return queries.stream()
        .map(
            query ->
                IntStream.range(0, items.size())
                    .mapToObj(i -> new Match(i, score(metric, query, items.get(i))))
                    .sorted(metric == Metric.L2 ? order : order.reversed())
                    .limit(k)
                    .toList())
        .toList();
  }

  private static List<List<Match>> locally(
      LocalGroup one, Metric metric, int k, List<double[]> queries, List<double[]> items) {
    List<byte[]> pages = Searches.pages(items, 0, 300);
    Collections.shuffle(pages, new Random(0));
    return one.run(
            comm -> {
              Rank rank = Rank.of(comm);
              LocalSearch search =
                  new LocalSearch(rank, new SearchSpec(metric, k, "q", "v"), pages.iterator());
              var unused = rank.atEnd(search::close);
              VectorPage page = new VectorPage(Searches.pages(queries, 0, queries.size()).get(0));
              return Searches.list(search.search(rank, page).next(), queries.size());
            })
        .get(0);
  }

  /** Rank 0 has no queries, and the last rank reads all items. */
  private static List<List<Match>> inRing(
      int ranks, Metric metric, int k, List<double[]> queries, List<double[]> items) {
    return LocalGroup.of(ranks)
        .run(
            comm ->
                Searches.inRing(
                        comm,
                        metric,
                        k,
                        queries.subList(
                            Math.max(0, comm.rank() - 1) * queries.size() / (ranks - 1),
                            comm.rank() * queries.size() / (ranks - 1)),
                        comm.rank() == ranks - 1 ? Searches.pages(items, 0, 170) : List.of())
                    .matches())
        .stream()
        .flatMap(List::stream)
        .toList();
  }

  @ParameterizedTest
  @EnumSource(Data.class)
  void everyLayoutAndEngineEqualsASearchOverAllPairs(Data data) {
    for (Metric metric : Metric.values()) {
      for (int width : new int[] {3, 33}) {
        List<double[]> queries = draw(data, 1, 70, width);
        List<double[]> items = draw(data, 2, 1000, width);
        List<List<Match>> expected = overAllPairs(metric, 5, queries, items);
        LocalGroup breeze = LocalGroup.of(1).option("internal.matmul", "breeze");
        assertThat(locally(LocalGroup.of(1), metric, 5, queries, items)).isEqualTo(expected);
        assertThat(locally(breeze, metric, 5, queries, items)).isEqualTo(expected);
        assertThat(inRing(3, metric, 5, queries, items)).isEqualTo(expected);
      }
    }
  }

  /** Runs both layouts on groups with devices, and returns the ring's engines. */
  static List<String> checkOnDevices(IntFunction<LocalGroup> group) {
    List<String> engines = new ArrayList<>();
    for (Data data : List.of(Data.NORMAL, Data.DISTANT_CLUSTERS, Data.WORST_ROUNDING)) {
      for (Metric metric : Metric.values()) {
        List<double[]> queries = draw(data, 1, 70, 33);
        List<double[]> items = draw(data, 2, 1000, 33);
        List<List<Match>> expected = overAllPairs(metric, 5, queries, items);
        assertThat(locally(group.apply(1), metric, 5, queries, items)).isEqualTo(expected);
        for (Searches.Found found :
            group
                .apply(2)
                .run(
                    comm ->
                        Searches.inRing(
                            comm,
                            metric,
                            5,
                            queries,
                            comm.rank() == 0 ? Searches.pages(items, 0, 170) : List.of()))) {
          assertThat(found.matches()).isEqualTo(expected);
          engines.add(found.engine());
        }
      }
    }
    return engines;
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 7, 400})
  void kMayExceedTheItems(int count) {
    List<double[]> queries = draw(Data.TIES, 1, 9, 4);
    List<double[]> items = draw(Data.TIES, 2, count, 4);
    List<List<Match>> expected = overAllPairs(Metric.L2, 100_000, queries, items);
    assertThat(locally(LocalGroup.of(1), Metric.L2, 100_000, queries, items)).isEqualTo(expected);
    assertThat(inRing(4, Metric.L2, 100_000, queries, items)).isEqualTo(expected);
  }

  /** The cases also fill several blocks of queries, and overflow the capacity for candidates. */
  @Test
  void tightClustersAreScreenedInFloat32FromHalfwayOn() {
    Random random = new Random(3);
    List<double[]> all = new ArrayList<>();
    for (int i = 0; i < 4000; i++) {
      int centre = i % 2 * 100;
      all.add(DoubleStream.generate(() -> centre + random.nextGaussian()).limit(4).toArray());
    }
    List<double[]> queries = all.subList(0, 1000);
    Searches.Found found =
        LocalGroup.of(1)
            .run(comm -> Searches.inRing(comm, Metric.L2, 3, queries, Searches.pages(all, 0, 500)))
            .get(0);
    assertThat(found.matches()).isEqualTo(overAllPairs(Metric.L2, 3, queries, all));
    assertThat(found.precision()).isEqualTo(ElementType.FLOAT32);
  }

  @Test
  void pagesMoveOnlyToEvenOutTheShares() {
    List<double[]> items = draw(Data.NORMAL, 1, 120, 2);
    List<List<Long>> held =
        LocalGroup.of(3)
            .run(
                comm -> {
                  List<byte[]> own = Searches.pages(items, 1000L * comm.rank(), 10);
                  List<Long> even = new ArrayList<>();
                  List<Long> skewed = new ArrayList<>();
                  share(comm, own, even);
                  share(comm, comm.rank() == 1 ? own : List.of(), skewed);
                  assertThat(even).hasSize(12).allMatch(first -> first / 1000 == comm.rank());
                  return skewed;
                });
    assertThat(held).allMatch(pages -> pages.size() == 4);
  }

  private static void share(Communicator comm, List<byte[]> pages, List<Long> held) {
    var unused =
        new ShardedItems(
            comm,
            pages.iterator(),
            page -> {
              held.add(new VectorPage(page).first());
              return () -> page;
            });
  }
}
