package io.sparkcollectives.mc2.internal.matmul;

import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.frame.MemoryLimits;
import io.sparkcollectives.mc2.internal.frame.RowWeights;
import io.sparkcollectives.mc2.internal.frame.RowWiseCall;
import io.sparkcollectives.mc2.internal.frame.WeightGroups;
import io.sparkcollectives.mc2.internal.tiles.ExpertTeams;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import java.util.List;
import java.util.Optional;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/**
 * Sends the grouped matmul's weights and biases to the executors, by broadcast or by shuffle.
 *
 * @param parameters the weights, and then the biases if there are any
 * @param snapshots the parameters in one query; empty while only their sizes are needed
 * @param shardType the mesh's shard type; -1 without a mesh
 */
record MatMulWeights(
    RowWiseCall call,
    WeightGroups groups,
    List<Parameters> parameters,
    List<Parameters.Snapshot> snapshots,
    int shardType)
    implements RowWeights {
  @Override
  public long bytes(int group, ExpertTeams teams, int rank) {
    return MemoryLimits.preparedBytes(
        teams.band(rank, groups.ks()[group]).count(), groups.ns()[group], call.type());
  }

  /** A broadcast passes through each executor's heap, and that of a table through the driver. */
  @Override
  public boolean canReplicate(MemoryLimits memory) {
    long sent = 0;
    for (int g = 0; g < groups.count(); g++) {
      sent += groups.ks()[g] * WeightPages.runBytes((long) groups.ns()[g] * call.type().bytes());
    }
    return sent <= memory.heap() / 4
        && (parameters.get(0).table == null || sent <= memory.driver());
  }

  @Override
  public ExpertTeams meshTeams(int ranks, int tp) {
    return MeshOperator.teams(groups.count(), ranks, tp);
  }

  @Override
  public Optional<JavaRDD<Tuple2<Integer, byte[]>>> pagesToShuffle(Sharding sharding) {
    return snapshots.stream()
        .flatMap(each -> each.toShuffle(groups, call.type()).stream())
        .reduce(JavaRDD::union)
        .map(pages -> pages.flatMap(page -> WeightPages.address(page, sharding)));
  }

  /** Arrays are always broadcast. A gang's ranks get tables by shuffle instead. */
  @Override
  public Loader<?> loader(SparkSession session, Sharding sharding, Layout layout) {
    List<WeightBroadcasts.Page> pages =
        snapshots.stream()
            .filter(each -> layout == Layout.REPLICATED || each instanceof ArrayParameters)
            .flatMap(each -> each.broadcast(groups, call.type()).stream())
            .toList();
    boolean sparseRows = call.vectors().mayBeSparse();
    return new MatMulLoader(
        pages,
        sharding,
        groups.keys(),
        call.type(),
        parameters.size() > 1,
        sparseRows,
        layout,
        shardType);
  }
}
