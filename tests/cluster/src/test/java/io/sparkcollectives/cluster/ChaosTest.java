package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.internal.util.Fingerprint;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Faults at random moments of random calls on random inputs. Each job must end in time, with every
 * row once or with the right error. A fault counts only if it lands while its job runs.
 */
@Timeout(value = 6, unit = TimeUnit.HOURS)
class ChaosTest {
  private static final int FAULTS =
      Integer.parseInt(System.getenv().getOrDefault("CHAOS_FAULTS", "10"));
  private static final long SEED = Long.parseLong(System.getenv("CHAOS_SEED"));
  private static final int[] PARTITIONS = {1, 1, 2, 3, 4, 7, 13};
  private static final int[] RANKS = {0, 2, 3, 4};

  private enum Fault {
    KILL,
    FREEZE,
    EXCEPTION,
    INPUT_ERROR,
    CANCEL
  }

  @TempDir Path folder;
  private SparkSession spark;
  private Random random;

  /** How many faults in a row came too late. Each halves the delay of the next. */
  private int misses;

  /**
   * How long the last job of each call and reading took undisturbed; faults are spread over that.
   */
  private final Map<List<Object>, Long> millis = new HashMap<>();

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void noHangAndNoWrongRow(boolean dynamic) throws Exception {
    System.out.println("The chaos seed is " + SEED + ".");
    random = new Random(Fingerprint.mix(SEED, dynamic ? 1 : 0));
    try (SparkSession session =
        Sparks.start(Sparks.TWO_EXECUTORS, dynamic ? Sparks.DYNAMIC : List.of())) {
      spark = session;
      spark.conf().set("spark.collectives.heartbeatTimeout", "4s");
      int wanted = (FAULTS + (dynamic ? 0 : 1)) / 2;
      int landed = 0;
      for (int job = 0; landed < wanted; job++) {
        assertThat(job).as("jobs to land %d faults", landed).isLessThan(10 + 3 * wanted);
        Collectives.on(Sparks.numbers(spark, 4, 4)).ranks(4).run((comm, items) -> 0);
        boolean hit = disturb(Fault.values()[landed % Fault.values().length], "chaos-" + job);
        landed += hit ? 1 : 0;
        misses = hit ? 0 : misses + 1;
        spark.catalog().clearCache();
      }
      System.out.println(
          landed + " faults landed, with dynamic allocation " + (dynamic ? "on" : "off"));
    }
  }

  private <T> T any(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  private boolean disturb(Fault fault, String group) throws Exception {
    // A loss between two reads of an unseeded result does the most harm, so it gets more than its
    // share.
    boolean aimed = fault == Fault.KILL && random.nextInt(3) == 0;
    ChaosCall call =
        any(
            Stream.of(ChaosCall.values())
                .filter(c -> fault != Fault.EXCEPTION || c.takesAFunction())
                .filter(c -> !aimed || c.name().startsWith("UNSEEDED"))
                .toList());
    ChaosInput input = any(List.of(ChaosInput.values()));
    int partitions = PARTITIONS[random.nextInt(PARTITIONS.length)];
    ChaosCall.Form form =
        new ChaosCall.Form(
            RANKS[random.nextInt(RANKS.length)],
            any(Stream.of(ChaosReading.values()).skip(aimed ? 1 : 0).toList()),
            random.nextInt(24),
            fault == Fault.EXCEPTION ? random.nextInt(ChaosInput.ROWS) : -1,
            folder,
            new AtomicBoolean());
    Disturbances.Once inputError = fault == Fault.INPUT_ERROR ? Disturbances.Once.create() : null;
    Dataset<Row> rows = input.rows(spark, partitions, folder, inputError);
    long delay =
        (long) (random.nextDouble() * millis.getOrDefault(List.of(call, form.reading()), 3000L))
            >> misses;
    boolean interrupt = random.nextBoolean();
    String story =
        String.format(
            "%s: %s after %s in %s (variant %d, read %s) of %s rows in %d partitions, on %s ranks",
            group,
            fault,
            aimed ? "the first read" : delay + " ms",
            call,
            form.variant(),
            form.reading(),
            input,
            partitions,
            form.ranks() > 0 ? form.ranks() : "default");

    long started = System.nanoTime();
    Future<?> job =
        Sparks.inBackground(
            () -> {
              spark.sparkContext().setJobGroup(group, group, interrupt);
              call.runAndCheck(rows, form);
              return null;
            });
    BooleanSupplier due =
        aimed ? form.hasRead()::get : () -> System.nanoTime() - started > delay * 1_000_000;
    boolean struck = strike(fault, job, due, group);
    try {
      job.get(3, TimeUnit.MINUTES);
    } catch (TimeoutException e) {
      throw new AssertionError(story + " hangs", e);
    } catch (ExecutionException e) {
      if (struck
          && fault != Fault.CANCEL
          && call.mayDisagree(input)
          && e.getCause().toString().contains("when it was computed again")) {
        System.out.println(story + " refused a rerun that disagrees");
        return true;
      } else if (e.getCause() instanceof AssertionError
          || (fault != Fault.EXCEPTION && fault != Fault.CANCEL)) {
        throw new AssertionError(story, e.getCause());
      }
      assertThat(e)
          .as(story)
          .hasStackTraceContaining(
              fault == Fault.CANCEL ? "job group " + group : "row " + form.badRow() + " is bad");
      System.out.println(story + " gave the right error");
      return true;
    }
    assertThat(fault).as(story).isNotEqualTo(Fault.EXCEPTION);
    if (!struck && inputError == null) {
      millis.put(
          List.of(call, form.reading()),
          TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - started));
    }
    // A cancellation that finds no Spark job running does nothing.
    boolean landed = inputError != null ? inputError.wasTaken() : struck && fault != Fault.CANCEL;
    System.out.println(story + (landed ? " gave every row once" : " missed"));
    return landed;
  }

  /** Causes the fault. Gives false if the job has ended, or if the job itself causes it. */
  private boolean strike(Fault fault, Future<?> job, BooleanSupplier due, String group)
      throws Exception {
    if (fault == Fault.EXCEPTION || fault == Fault.INPUT_ERROR) {
      return false;
    }
    long victim = any(Sparks.executorPids());
    int frozen = 1000 + random.nextInt(7000);
    Sparks.await("the moment", () -> job.isDone() || due.getAsBoolean());
    if (job.isDone()) {
      return false;
    }
    if (fault == Fault.CANCEL) {
      spark.sparkContext().cancelJobGroup(group);
      return true;
    }
    Sparks.signal(fault == Fault.KILL ? "KILL" : "STOP", victim);
    boolean running = !job.isDone();
    if (fault == Fault.FREEZE) {
      Thread.sleep(frozen);
      if (Sparks.executorPids().contains(victim)) {
        Sparks.signal("CONT", victim);
      }
    }
    return running;
  }
}
