package io.sparkcollectives.internal.gang;

import static com.google.common.collect.Iterators.transform;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.digest.OutputDigest;
import io.sparkcollectives.internal.gang.GangJob.GangFunction;
import io.sparkcollectives.internal.spark.DriverEndpoint;
import io.sparkcollectives.internal.util.JavaObjects;
import java.io.Serializable;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a lazy result from mixing attempts that disagree. Each rank sends the driver a digest of
 * its output. A task asks before it reads a partition of an attempt, and may do so if that attempt
 * agrees with every partition read so far. All rows that were read are then that attempt's.
 *
 * <p>Tasks ask and wait, because an accumulator would arrive after they had given out the rows.
 */
final class RerunGuard {
  /** What the tasks of one gang need to reach its guard. */
  record Address(String endpoint, int shuffle, String gang) implements Serializable {
    void report(int attempt, int rank, OutputDigest digest) {
      var unused = send(new GuardMessage(shuffle, attempt, rank, digest));
    }

    void checkMayRead(int attempt, int partition) {
      if (!send(new GuardMessage(shuffle, attempt, partition, null))) {
        throw new CollectiveException(
            gang
                + " failed. A part of its result has been read, and that part had other rows or values"
                + " when it was computed again after a loss. Seed the function's random numbers and"
                + " checkpoint the input, or checkpoint the result. Then make the call again.");
      }
    }

    private boolean send(GuardMessage message) {
      return JavaObjects.read(
          DriverEndpoint.ask(endpoint, JavaObjects.write(message)), Boolean.class);
    }
  }

  /**
   * A rank's digest, or a reader's request for permission.
   *
   * @param index the rank if there is a digest, and else the partition that a task wants to read
   */
  record GuardMessage(int shuffle, int attempt, int index, @Nullable OutputDigest digest)
      implements Serializable {}

  /** The first rank of each partition of the result, and then the number of ranks. */
  private final int[] starts;

  private final Map<Integer, OutputDigest[]> digestsByAttempt = new HashMap<>();

  /** For each partition that has been read, the attempt that it first came from. */
  private final Map<Integer, Integer> readFrom = new HashMap<>();

  /** The latest attempt that agrees with all that has been read; -1 before the first read. */
  private int agreeing = -1;

  RerunGuard(int[] starts) {
    this.starts = starts;
  }

  /** Wraps a gang's function, so that each rank reports the digest of its output. */
  static <T, R> GangFunction<T, R> reporting(
      GangFunction<T, R> function, OutputDigest.Digester<R> digester) {
    return (comm, items) -> {
      RankTask rank = RankTask.current();
      OutputDigest digest = new OutputDigest();
      Consumer<R> add = digester.addingTo(digest);
      Function<R, R> digested =
          item -> {
            add.accept(item);
            return item;
          };
      return RankOutput.atEnd(
          transform(function.run(comm, items), digested::apply), () -> rank.report(digest));
    };
  }

  /** Stores a digest, or tells whether a task may read a partition of that attempt. */
  synchronized boolean answer(GuardMessage message) {
    int attempt = message.attempt();
    if (message.digest() != null) {
      int ranks = starts[starts.length - 1];
      OutputDigest[] digests =
          digestsByAttempt.computeIfAbsent(attempt, unused -> new OutputDigest[ranks]);
      digests[message.index()] = message.digest();
      return true;
    } else if (attempt != agreeing && !agreesWithAllRead(attempt)) {
      return false;
    }
    agreeing = attempt;
    readFrom.putIfAbsent(message.index(), attempt);
    return true;
  }

  private boolean agreesWithAllRead(int attempt) {
    return readFrom.entrySet().stream()
        .allMatch(
            read ->
                digest(attempt, read.getKey()).agreesWith(digest(read.getValue(), read.getKey())));
  }

  /** The digest of one partition. An attempt has output only after all its ranks have reported. */
  private OutputDigest digest(int attempt, int partition) {
    List<OutputDigest> ranks = Arrays.asList(requireNonNull(digestsByAttempt.get(attempt)));
    return OutputDigest.sum(ranks.subList(starts[partition], starts[partition + 1]));
  }
}
