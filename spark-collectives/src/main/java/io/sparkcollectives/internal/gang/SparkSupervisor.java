package io.sparkcollectives.internal.gang;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.MapMaker;
import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.control.driver.Coordinator;
import io.sparkcollectives.internal.control.driver.Supervisor;
import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.ControlMessage;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.JoinToken;
import io.sparkcollectives.internal.control.protocol.Peer;
import io.sparkcollectives.internal.control.protocol.RankReport;
import io.sparkcollectives.internal.control.rank.GangMember;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.spark.DriverEndpoint;
import io.sparkcollectives.internal.spark.SparkScheduler;
import io.sparkcollectives.internal.spark.StageDescriptions;
import io.sparkcollectives.internal.util.JavaObjects;
import io.sparkcollectives.internal.util.Resources;
import io.sparkcollectives.spi.Settings;
import java.io.IOException;
import java.net.InetAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.spark.ExceptionFailure;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.SparkListenerTaskStart;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The driver's service for all gangs of one SparkContext. It owns the {@link Coordinator}, and
 * passes the coordinator's and Spark's events on to each gang's {@link GangStage}.
 */
final class SparkSupervisor extends SparkListener implements Supervisor {
  private static final Logger LOG = LoggerFactory.getLogger(SparkSupervisor.class);
  private static final List<String> ENCRYPTION =
      List.of(
          "spark.network.crypto.enabled",
          "spark.authenticate.enableSaslEncryption",
          "spark.ssl.rpc.enabled");
  private static final Map<SparkContext, SparkSupervisor> BY_CONTEXT = new HashMap<>();

  private final SparkContext context;
  private final SparkScheduler scheduler;
  private final Coordinator coordinator;
  private final QueryTracker queries = new QueryTracker();
  private final Map<Integer, ClusterSlots> slotsByProfile = new ConcurrentHashMap<>();
  private final StageDescriptions descriptions;

  /** The random upper half of operation ids. It tells apart contexts whose ranks share a JVM. */
  private final long operationBase = (long) new Random().nextInt() << Integer.SIZE;

  /** Stages by their output shuffle. An entry lasts as long as the stage's RDD. */
  private final Map<Integer, GangStage> stages = new MapMaker().weakValues().makeMap();

  /** Attempts by stage id and attempt number. An entry lasts while its stage refers to it. */
  private final Map<List<Integer>, StageAttempt> attempts = new MapMaker().weakValues().makeMap();

  private SparkSupervisor(SparkContext context) throws IOException {
    this.context = context;
    this.scheduler = new SparkScheduler(context);
    this.descriptions = new StageDescriptions(context);
    SparkConf conf = context.getConf();
    // A local master works with any spark.driver.host, because nothing dials it.
    InetAddress loopback = InetAddress.getLoopbackAddress();
    String host = context.isLocal() ? loopback.getHostAddress() : conf.get("spark.driver.host");
    InetAddress bound =
        context.isLocal()
            ? loopback
            : InetAddress.getByName(conf.get("spark.driver.bindAddress", host));
    boolean encrypted = ENCRYPTION.stream().anyMatch(name -> conf.getBoolean(name, false));
    this.coordinator = new Coordinator(host, bound, encrypted, this);
  }

  static synchronized SparkSupervisor of(SparkContext context) {
    new SparkScheduler(context).checkRunning();
    SparkSupervisor supervisor = BY_CONTEXT.get(context);
    if (supervisor == null) {
      try {
        supervisor = new SparkSupervisor(context);
      } catch (IOException e) {
        throw new CollectiveException("The driver cannot start its rendezvous: " + e, e);
      }
      DriverEndpoint.open(context, supervisor.endpoint(), supervisor::answer);
      context.addSparkListener(supervisor);
      context.addSparkListener(supervisor.queries);
      supervisor.descriptions.start();
      BY_CONTEXT.put(context, supervisor);
    }
    return supervisor;
  }

  private static synchronized void forget(SparkContext context) {
    BY_CONTEXT.remove(context);
  }

  /** The RPC endpoint at which tasks reach each gang's {@link RerunGuard} and checkpoints. */
  String endpoint() {
    return "spark-collectives" + operationBase;
  }

  /** Answers a task's message. Its stage is still known, because the task's RDD refers to it. */
  private byte[] answer(byte[] question) {
    Object message = JavaObjects.read(question, Object.class);
    if (message instanceof DriverCheckpoints.PartMessage part) {
      return requireNonNull(stages.get(part.shuffle())).checkpoints().answer(part);
    }
    RerunGuard.GuardMessage asked = (RerunGuard.GuardMessage) message;
    return JavaObjects.write(requireNonNull(stages.get(asked.shuffle())).guard().answer(asked));
  }

  SparkScheduler scheduler() {
    return scheduler;
  }

  ClusterSlots slots(ResourceProfile profile) {
    return slotsByProfile.computeIfAbsent(
        profile.id(), unused -> new ClusterSlots(scheduler, profile));
  }

  /**
   * The slots of all gangs but one: of those that run, and if {@code waiting} of those that wait.
   */
  int slotsOfOtherGangs(int shuffle, boolean waiting) {
    return attempts.values().stream()
        .filter(each -> each.isOpen() && TaskSpec.shuffleOf(each.attempt().operation()) != shuffle)
        .filter(each -> waiting || each.startedTasks(0) >= each.spec().tasks())
        .mapToInt(each -> each.spec().tasks())
        .sum();
  }

  StageDescriptions descriptions() {
    return descriptions;
  }

  void afterJob(int job, Runnable action) {
    queries.afterJob(job, action);
  }

  JoinToken register(int shuffle, GangStage stage, Settings settings) {
    stages.put(shuffle, stage);
    return coordinator.token(operationBase | shuffle, settings.get(CoreSettings.PORTS));
  }

  void expect(StageAttempt stageAttempt) {
    Attempt attempt = stageAttempt.attempt();
    attempts.put(List.of(attempt.stage(), attempt.number()), stageAttempt);
    coordinator.expect(attempt, stageAttempt.spec());
  }

  private Optional<StageAttempt> attemptOf(int stage, int number) {
    return Optional.ofNullable(attempts.get(List.of(stage, number)));
  }

  private Optional<GangStage> stageOf(Attempt attempt) {
    return Optional.ofNullable(stages.get(TaskSpec.shuffleOf(attempt.operation())))
        .filter(stage -> !context.isStopped());
  }

  @Override
  public void onTaskStart(SparkListenerTaskStart event) {
    attemptOf(event.stageId(), event.stageAttemptId()).ifPresent(StageAttempt::taskStarted);
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd event) {
    StageAttempt stageAttempt = attemptOf(event.stageId(), event.stageAttemptId()).orElse(null);
    if (stageAttempt == null) {
      cancelIfBadInput(event);
      return;
    }
    stageAttempt.taskEnded(event.reason());
    // A rank that cannot reach the coordinator can report that only through its task's failure.
    if (event.reason() instanceof ExceptionFailure failure
        && failure.className().equals(CollectiveException.class.getName())
        && String.valueOf(failure.description()).contains(GangMember.NO_DRIVER)) {
      Failure fatal = Failure.of(Failure.Kind.FATAL, failure.description());
      stageOf(stageAttempt.attempt()).ifPresent(stage -> stage.end(stageAttempt.attempt(), fatal));
    }
  }

  /** Cancels a stage of ordinary tasks that has met bad input, which Spark would retry. */
  private void cancelIfBadInput(SparkListenerTaskEnd event) {
    if (event.reason() instanceof ExceptionFailure failure && failure.fullStackTrace() != null) {
      String prefix = SingleTaskRank.BadDataException.class.getName() + ": ";
      int at = failure.fullStackTrace().indexOf(prefix);
      if (at >= 0) {
        context.cancelStage(
            event.stageId(), failure.fullStackTrace().substring(at + prefix.length()));
      }
    }
  }

  @Override
  public void onStageCompleted(SparkListenerStageCompleted event) {
    attemptOf(event.stageInfo().stageId(), event.stageInfo().attemptNumber())
        .ifPresent(
            ended -> {
              ended.stageEnded();
              coordinator.dismiss(ended.attempt(), "Spark has ended this attempt of the stage.");
            });
  }

  @Override
  public void onApplicationEnd(SparkListenerApplicationEnd event) {
    forget(context);
    coordinator.close();
  }

  @Override
  public int slots(Attempt attempt) {
    return stageOf(attempt).map(stage -> stage.gang().slots().count()).orElse(0);
  }

  @Override
  public boolean waitsForOwnQuery(Attempt attempt) {
    // Other gangs' stages are left out, because the coordinator makes gangs take turns.
    return queries.isQueryBusy(
        attempt.stage(),
        stage -> attempts.keySet().stream().noneMatch(key -> key.get(0).equals(stage)));
  }

  @Override
  public boolean waitsWithoutLimit(Attempt attempt, int joined) {
    return stageOf(attempt).filter(stage -> stage.waitsWithoutLimit(attempt, joined)).isPresent();
  }

  @Override
  public boolean isLeaving(Peer peer) {
    return !context.isStopped() && scheduler.isDecommissioning(peer.executor());
  }

  @Override
  public void progressed(Attempt attempt, ControlMessage.Progress progress) {
    stageOf(attempt).ifPresent(stage -> stage.gang().display().progress(attempt, progress));
  }

  @Override
  public Optional<Failure> meeting(Attempt attempt, int joined) {
    return stageOf(attempt).flatMap(stage -> stage.checkRendezvous(attempt, joined));
  }

  @Override
  public void logged(Attempt attempt, int rank, String text) {
    Stream<String> lines = text.lines().map(line -> "[rank " + rank + "] " + line);
    stageOf(attempt).ifPresent(stage -> lines.forEach(stage.gang().display()::log));
  }

  @Override
  public void failed(Attempt attempt, Failure failure, @Nullable Peer silent) {
    if (silent != null && !context.isLocal()) {
      // The silent rank's task would hold a slot that the next attempt needs.
      Resources.startDaemon("replace", () -> scheduler.replaceExecutor(silent.executor()));
    }
    stageOf(attempt).ifPresent(stage -> stage.gang().display().end());
    attemptOf(attempt.stage(), attempt.number()).ifPresent(ended -> ended.failed(failure));
    stageOf(attempt).ifPresent(stage -> stage.failed(attempt, failure));
  }

  @Override
  public Optional<Runnable> succeeded(Attempt attempt, List<Peer> peers, List<RankReport> reports) {

    GangStage stage = stageOf(attempt).orElse(null);
    if (stage == null || !stage.succeeded(attempt)) {
      return Optional.empty();
    }
    SparkGang gang = stage.gang();
    gang.display().end();
    for (Peer peer : peers) {
      LOG.info("{}, {}: {}", gang, peer, reports.get(peer.rank()));
    }
    String name =
        context.applicationId() + "-stage-" + attempt.stage() + "." + attempt.number() + ".json";
    return gang.traces().map(folder -> () -> folder.write(name, peers, reports));
  }
}
