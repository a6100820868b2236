package io.sparkcollectives.mc2.internal.moe;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.mc2.internal.frame.RowLoop;
import io.sparkcollectives.mc2.internal.frame.RowWeights;
import io.sparkcollectives.mc2.internal.safetensors.TensorReader;
import io.sparkcollectives.mc2.internal.tiles.BatchMultiplier;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.mc2.internal.tiles.Experts;
import io.sparkcollectives.mc2.internal.tiles.IntRange;
import io.sparkcollectives.mc2.internal.tiles.LocalMultiplier;
import io.sparkcollectives.mc2.internal.tiles.RoutedMultiplier;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Tensors;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.util.SerializableConfiguration;

/** Reads a block's router and experts from the checkpoint on an executor, and prepares them. */
record MoeLoader(MoeWeights weights, Sharding sharding, Broadcast<SerializableConfiguration> conf)
    implements RowWeights.Loader<MoeLoader.Loaded> {
  record Loaded(Experts router, Experts experts) implements ExecutorWeights.Held {
    @Override
    public void close() {
      router.close();
      experts.close();
    }
  }

  @Override
  public Object cacheKey() {
    return List.of(weights.block().files(), weights.block().router().name());
  }

  @Override
  public Loaded loadReplica(Rank task, boolean resident) throws IOException {
    return load(type -> Experts.shared(task, type, resident), resident, task, 0);
  }

  @Override
  public RowLoop.BatchStep replicaStep(Loaded replica, Rank task) {
    return step(replica, task, new LocalMultiplier(replica.experts(), task));
  }

  @Override
  public RowLoop.BatchStep loadShard(Communicator comm, boolean resident, Iterator<byte[]> unused)
      throws IOException {
    Rank rank = Rank.of(comm);
    Loaded shard = load(type -> Experts.onRank(comm, type, resident), resident, rank, comm.rank());
    return step(shard, rank, new RoutedMultiplier(comm, sharding, shard.experts()));
  }

  private Loaded load(Function<ElementType, Experts> open, boolean resident, Rank self, int rank)
      throws IOException {
    MoeBlock block = weights.block();
    ElementType accumulator = Device.accumulatorOf(weights.type());
    if (!resident) {
      self.reserveHeap(
          weights.bytes(sharding, rank) / accumulator.bytes() * block.storedType().bytes(),
          "These experts have no room outside the heap, so keeping them",
          "spark.executor.memoryOverhead, or add executors");
    }
    List<Experts> opened = new ArrayList<>();
    try (TensorReader reader = new TensorReader(block.files(), conf.value().value())) {
      Experts router = open.apply(accumulator);
      opened.add(router);
      router.add(
          new Affine(Tensors.transposed(reader.read(block.router())).to(accumulator), null), false);
      Experts experts = open.apply(weights.type());
      opened.add(experts);
      for (int e : sharding.groupsOf(rank)) {
        self.checkAlive();
        MoeBlock.Expert expert = block.experts().get(e);
        IntRange band = sharding.teams().band(rank, expert.inner());
        experts.addGated(
            expert.readUp(band.from(), band.to(), reader),
            Tensors.transposed(reader.readColumns(expert.down(), band.from(), band.to())));
      }
      return new Loaded(router, experts);
    } catch (IOException | RuntimeException | Error e) {
      opened.forEach(Experts::close);
      throw e;
    }
  }

  private RowLoop.BatchStep step(Loaded loaded, Rank self, BatchMultiplier experts) {
    TopKGate gate = new TopKGate(loaded.router(), self, weights.topK(), weights.normalize());
    return new RowLoop.BatchStep(
        experts.kind(),
        (batch, y, meanwhile) -> experts.multiply(batch.x, gate.route(batch.x), y, meanwhile));
  }
}
