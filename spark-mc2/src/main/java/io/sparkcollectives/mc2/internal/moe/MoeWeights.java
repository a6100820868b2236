package io.sparkcollectives.mc2.internal.moe;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.frame.MemoryLimits;
import io.sparkcollectives.mc2.internal.frame.RowWeights;
import io.sparkcollectives.mc2.internal.frame.WeightGroups;
import io.sparkcollectives.mc2.internal.tiles.ExpertTeams;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import java.io.Serializable;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.SerializableConfiguration;

/** A block's experts as weights to lay out. A rank holds a band of an expert's inner units. */
record MoeWeights(MoeBlock block, int topK, boolean normalize, ElementType type)
    implements RowWeights, Serializable {
  @Override
  public WeightGroups groups() {
    int[] widths = block.experts().stream().mapToInt(expert -> block.hidden()).toArray();
    List<String> keys = IntStream.range(0, widths.length).mapToObj(String::valueOf).toList();
    return new WeightGroups(keys, widths, widths, null, "the block's hidden size");
  }

  @Override
  public long bytes(int expert, ExpertTeams teams, int rank) {
    int inner = teams.band(rank, block.experts().get(expert).inner()).count();
    return MemoryLimits.preparedBytes(block.hidden(), 2L * inner, type)
        + MemoryLimits.preparedBytes(inner, block.hidden(), type);
  }

  @Override
  public ExpertTeams meshTeams(int ranks, int tp) {
    return ExpertTeams.even(block.experts().size(), ranks, tp);
  }

  @Override
  public Loader<?> loader(SparkSession session, Sharding sharding, Layout layout) {
    var conf = new SerializableConfiguration(Frames.hadoopConf(session));
    return new MoeLoader(
        this, sharding, new JavaSparkContext(session.sparkContext()).broadcast(conf));
  }
}
