package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.mc2.internal.tiles.ExpertTeams;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import io.sparkcollectives.spi.Rank;
import java.io.IOException;
import java.io.Serializable;
import java.util.Iterator;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/** A row-wise operator's weights in one query, as the driver sees them. */
public interface RowWeights {
  /** Loads the weights on executors. The driver makes one for each query. */
  interface Loader<W extends ExecutorWeights.Held> extends Serializable {
    /** Equal for equal weights, so that an executor can reuse its replica in a later query. */
    Object cacheKey();

    /** Loads all weights for an executor. {@code resident} lets them lie outside the heap. */
    W loadReplica(Rank task, boolean resident) throws IOException;

    RowLoop.BatchStep replicaStep(W replica, Rank task);

    /** Loads one rank's shard. {@code shuffled} has the rank's part of {@link #pagesToShuffle}. */
    RowLoop.BatchStep loadShard(Communicator comm, boolean resident, Iterator<byte[]> shuffled)
        throws IOException;
  }

  WeightGroups groups();

  /** The prepared size of a rank's band of one group. */
  long bytes(int group, ExpertTeams teams, int rank);

  /** The prepared size of a rank's whole shard. */
  default long bytes(Sharding sharding, int rank) {
    return IntStream.of(sharding.groupsOf(rank))
        .mapToLong(g -> bytes(g, sharding.teams(), rank))
        .sum();
  }

  /** Whether all weights can be brought to every executor, whatever their prepared size. */
  default boolean canReplicate(MemoryLimits memory) {
    return true;
  }

  ExpertTeams meshTeams(int ranks, int tp);

  /** Pages of weights, each keyed by the rank that needs it; empty if ranks fetch their own. */
  default Optional<JavaRDD<Tuple2<Integer, byte[]>>> pagesToShuffle(Sharding sharding) {
    return Optional.empty();
  }

  Loader<?> loader(SparkSession session, Sharding sharding, Layout layout);
}
