package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.internal.spark.plan.NodeMetrics;
import io.sparkcollectives.mc2.internal.checkpoint.MoeBlock;
import io.sparkcollectives.mc2.internal.checkpoint.TensorReader;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.mc2.internal.tiles.Experts;
import io.sparkcollectives.mc2.internal.tiles.LocalProducts;
import io.sparkcollectives.mc2.internal.tiles.Products;
import io.sparkcollectives.mc2.internal.tiles.Range;
import io.sparkcollectives.mc2.internal.tiles.RoutedProducts;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import io.sparkcollectives.mc2.internal.tiles.Teams;
import io.sparkcollectives.mc2.internal.tiles.TopKGate;
import io.sparkcollectives.spi.Rank;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.util.SerializableConfiguration;

/**
 * The executors' side of a {@link MoeOperator}. Each of an expert's holders has a band of its inner
 * units, so it needs the whole token and gives a partial sum.
 */
record MoeSteps(
    MoeBlock block,
    int topK,
    boolean normalize,
    ElementType type,
    ExecutorWeights.Budget budget,
    Broadcast<SerializableConfiguration> conf,
    NodeMetrics metrics)
    implements RowWiseQuery.TaskSetUp<MoeSteps.Loaded> {
  record Loaded(Experts router, Experts experts) implements ExecutorWeights.Held {
    @Override
    public void close() {
      router.close();
      experts.close();
    }
  }

  static long bytes(MoeBlock block, int inner, ElementType type) {
    return Capacity.preparedBytes(block.hidden(), 2L * inner, type)
        + Capacity.preparedBytes(inner, block.hidden(), type);
  }

  private long bytes(int[] own, Teams teams, int rank) {
    return IntStream.of(own)
        .mapToLong(
            e -> bytes(block, teams.band(rank, block.experts().get(e).inner()).count(), type))
        .sum();
  }

  @Override
  public Loaded weights(Rank task) throws IOException {
    int[] all = IntStream.range(0, block.experts().size()).toArray();
    Teams alone = Teams.of(1, 1, new int[all.length]);
    Object key = List.of(block.files(), block.router().name());
    return ExecutorWeights.share(
        task,
        key,
        type,
        bytes(all, alone, 0),
        budget,
        resident ->
            load(
                precision -> Experts.shared(task, precision, resident),
                resident,
                task,
                all,
                alone,
                0));
  }

  @Override
  public RowLoop.Step step(Loaded weights, Rank task) {
    return step(weights, task, new LocalProducts(weights.experts(), task));
  }

  RowWiseQuery.RankSetUp routed(Sharding sharding) {
    return (comm, unused) -> {
      Rank rank = Rank.of(comm);
      int[] own = sharding.groupsOf(comm.rank());
      boolean resident =
          ExecutorWeights.admit(rank, bytes(own, sharding.teams(), comm.rank()), budget);
      Loaded loaded =
          load(
              precision -> Experts.onRank(comm, precision, resident),
              resident,
              rank,
              own,
              sharding.teams(),
              comm.rank());
      return step(loaded, rank, new RoutedProducts(comm, sharding, loaded.experts()));
    };
  }

  private Loaded load(
      Function<ElementType, Experts> open,
      boolean resident,
      Rank self,
      int[] own,
      Teams teams,
      int rank)
      throws IOException {
    long bytes = bytes(own, teams, rank);
    if (!resident) {
      long stored =
          bytes / Device.accumulatorOf(type).bytes() * block.experts().get(0).gate().type().bytes();
      self.reserveHeap(
          stored,
          "These experts have no room outside the heap, so keeping them",
          "spark.executor.memoryOverhead, or add executors");
    }
    List<Experts> opened = new ArrayList<>();
    try (TensorReader reader = new TensorReader(block.files(), conf.value().value())) {
      opened.add(open.apply(Device.accumulatorOf(type)));
      opened
          .get(0)
          .add(new Affine(block.readRouter(reader).to(Device.accumulatorOf(type)), null), false);
      opened.add(open.apply(type));
      for (int e : own) {
        self.checkAlive();
        MoeBlock.Expert expert = block.experts().get(e);
        Range band = teams.band(rank, expert.inner());
        opened
            .get(1)
            .addGated(
                expert.readUp(band.from(), band.to(), reader),
                expert.readDown(band.from(), band.to(), reader));
      }
    } catch (IOException | RuntimeException | Error e) {
      opened.forEach(Experts::close);
      throw e;
    }
    metrics.add(NodeMetrics.Metric.PREPARED, bytes);
    return new Loaded(opened.get(0), opened.get(1));
  }

  private RowLoop.Step step(Loaded weights, Rank self, Products products) {
    TopKGate gate = new TopKGate(weights.router(), self, topK, normalize);
    return new RowLoop.Step(
        products.kind(),
        (batch, y, meanwhile) -> products.multiply(batch.x, gate.route(batch.x), y, meanwhile));
  }
}
