package io.sparkcollectives.internal.gang;

import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.internal.gang.GangJob.GangFunction;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.util.CollectionAccumulator;
import scala.Tuple3;

/**
 * Brings a copy of a gang's output to the driver with the results of its tasks, if it is small.
 * That spares the stage that reads the output shuffle, which takes as long as an empty gang.
 */
final class SmallOutput {
  /** The most bytes that all ranks send together. */
  private static final int MAX_BYTES = 1 << 20;

  private static final int BYTES_PER_ARRAY = 16;

  /** Each rank's attempt, number and chunks. It has no name, so that Spark does not log it. */
  private final CollectionAccumulator<Tuple3<Integer, Integer, List<byte[]>>> parts;

  private final int ranks;

  SmallOutput(SparkContext context, int ranks) {
    this.parts = context.collectionAccumulator();
    this.ranks = ranks;
  }

  /** Makes each rank send a copy of its output, unless that exceeds the rank's share. */
  <T> GangFunction<T, byte[]> copying(GangFunction<T, byte[]> body) {
    var sent = parts; // A local, so that the lambda does not capture this object.
    int share = MAX_BYTES / ranks;
    return (comm, items) -> {
      List<byte[]> copies = new ArrayList<>();
      long[] bytes = {0};
      return RankOutput.atEnd(
          transform(
              body.run(comm, items),
              chunk -> {
                bytes[0] += BYTES_PER_ARRAY + (long) chunk.length;
                if (bytes[0] <= share) {
                  copies.add(chunk.clone());
                }
                return chunk;
              }),
          () -> {
            if (bytes[0] <= share) {
              sent.add(new Tuple3<>(TaskContext.get().stageAttemptNumber(), comm.rank(), copies));
            }
          });
    };
  }

  /** The attempt's output in rank order, if every rank has sent its part. */
  Optional<List<byte[]>> of(int attempt) {
    var own = parts.value().stream().filter(part -> part._1() == attempt).toList();
    return own.size() != ranks
        ? Optional.empty()
        : Optional.of(
            own.stream()
                .sorted(Comparator.comparing(Tuple3::_2))
                .flatMap(part -> part._3().stream())
                .toList());
  }
}
