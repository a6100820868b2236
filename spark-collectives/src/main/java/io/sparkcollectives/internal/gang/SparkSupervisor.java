package io.sparkcollectives.internal.gang;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.control.driver.Coordinator;
import io.sparkcollectives.internal.control.driver.Supervisor;
import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.control.protocol.JoinToken;
import io.sparkcollectives.internal.control.protocol.Peer;
import io.sparkcollectives.internal.control.protocol.RankReport;
import io.sparkcollectives.internal.control.rank.GangMember;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.spark.DriverEndpoint;
import io.sparkcollectives.internal.spark.SparkScheduler;
import io.sparkcollectives.internal.util.JavaObjects;
import io.sparkcollectives.internal.util.Resources;
import io.sparkcollectives.spi.Settings;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.net.InetAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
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

/** One SparkContext's coordinator. It brings what that and Spark see to each gang's stage. */
final class SparkSupervisor extends SparkListener implements Supervisor {
  private static final Logger LOG = LoggerFactory.getLogger(SparkSupervisor.class);
  private static final List<String> ENCRYPTION =
      List.of(
          "spark.network.crypto.enabled",
          "spark.authenticate.enableSaslEncryption",
          "spark.ssl.rpc.enabled");
  private static final Map<SparkContext, SparkSupervisor> ALL = new HashMap<>();

  private record Running(GangStage stage, StageAttempt stageAttempt) {}

  private final SparkContext context;
  private final SparkScheduler scheduler;
  private final Coordinator coordinator;
  private final QueryTracker queries = new QueryTracker();
  private final Map<Integer, Slots> slotsByProfile = new ConcurrentHashMap<>();
  private final AtomicInteger gangsEnded = new AtomicInteger();

  /** Keeps apart the operations of contexts whose ranks share a JVM. */
  private final long operationBase = (long) new Random().nextInt() << Integer.SIZE;

  private final Map<Integer, WeakReference<GangStage>> stages = new ConcurrentHashMap<>();

  /** By stage and attempt number, for as long as the stage remembers them. */
  private final Map<List<Integer>, WeakReference<StageAttempt>> attempts =
      new ConcurrentHashMap<>();

  private SparkSupervisor(SparkContext context) throws IOException {
    this.context = context;
    this.scheduler = new SparkScheduler(context);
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
    SparkSupervisor supervisor = ALL.get(context);
    if (supervisor == null) {
      try {
        supervisor = new SparkSupervisor(context);
      } catch (IOException e) {
        throw new CollectiveException("The driver cannot start its rendezvous: " + e, e);
      }
      DriverEndpoint.open(context, supervisor.endpoint(), supervisor::answer);
      context.addSparkListener(supervisor);
      context.addSparkListener(supervisor.queries);
      ALL.put(context, supervisor);
    }
    return supervisor;
  }

  private static synchronized void forget(SparkContext context) {
    ALL.remove(context);
  }

  /** The name under which tasks reach the gangs' guards. */
  String endpoint() {
    return "spark-collectives" + operationBase;
  }

  /** A stage is known for as long as its RDD is, and so while any task uses that. */
  private boolean answer(byte[] question) {
    RerunGuard.Message message = JavaObjects.read(question, RerunGuard.Message.class);
    return requireNonNull(requireNonNull(stages.get(message.shuffle())).get())
        .guard()
        .answer(message);
  }

  SparkScheduler scheduler() {
    return scheduler;
  }

  Slots slots(ResourceProfile profile) {
    return slotsByProfile.computeIfAbsent(profile.id(), unused -> new Slots(scheduler, profile));
  }

  int gangsEnded() {
    return gangsEnded.get();
  }

  void afterJob(int job, Runnable action) {
    queries.afterJob(job, action);
  }

  JoinToken admit(int shuffle, GangStage stage, Settings settings) {
    stages.values().removeIf(reference -> reference.get() == null);
    attempts.values().removeIf(reference -> reference.get() == null);
    stages.put(shuffle, new WeakReference<>(stage));
    return coordinator.token(operationBase | shuffle, settings.get(CoreSettings.PORTS));
  }

  void expect(StageAttempt stageAttempt) {
    Attempt attempt = stageAttempt.attempt();
    attempts.put(List.of(attempt.stage(), attempt.number()), new WeakReference<>(stageAttempt));
    coordinator.expect(attempt, stageAttempt.spec());
  }

  private Optional<StageAttempt> attemptOf(int stage, int number) {
    return Optional.ofNullable(attempts.get(List.of(stage, number))).map(WeakReference::get);
  }

  private Optional<GangStage> stageOf(Attempt attempt) {
    return Optional.ofNullable(stages.get(TaskSpec.shuffleOf(attempt.operation())))
        .map(WeakReference::get)
        .filter(stage -> !context.isStopped());
  }

  private Optional<Running> running(Attempt attempt) {
    return stageOf(attempt)
        .flatMap(stage -> stage.attemptOf(attempt).map(latest -> new Running(stage, latest)));
  }

  @Override
  public void onTaskStart(SparkListenerTaskStart event) {
    attemptOf(event.stageId(), event.stageAttemptId()).ifPresent(StageAttempt::taskStarted);
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd event) {
    StageAttempt stageAttempt = attemptOf(event.stageId(), event.stageAttemptId()).orElse(null);
    if (stageAttempt == null) {
      endIfRefused(event);
      return;
    }
    stageAttempt.taskEnded(event.reason());
    // Such a rank can tell us only by way of Spark.
    if (event.reason() instanceof ExceptionFailure failure
        && failure.className().equals(CollectiveException.class.getName())
        && String.valueOf(failure.description()).contains(GangMember.NO_DRIVER)) {
      Attempt attempt = stageAttempt.attempt();
      stageOf(attempt)
          .ifPresent(
              stage -> stage.end(attempt, Failure.of(Failure.Kind.FATAL, failure.description())));
    }
  }

  /** Spark would try a task without a gang again, whatever it has thrown. */
  private void endIfRefused(SparkListenerTaskEnd event) {
    if (event.reason() instanceof ExceptionFailure failure && failure.fullStackTrace() != null) {
      String mark = LoneTask.Refusal.class.getName() + ": ";
      int at = failure.fullStackTrace().indexOf(mark);
      if (at >= 0) {
        context.cancelStage(
            event.stageId(), failure.fullStackTrace().substring(at + mark.length()));
      }
    }
  }

  @Override
  public void onStageCompleted(SparkListenerStageCompleted event) {
    attemptOf(event.stageInfo().stageId(), event.stageInfo().attemptNumber())
        .ifPresent(
            stageAttempt -> {
              stageAttempt.stageEnded();
              coordinator.dismiss(
                  stageAttempt.attempt(), "Spark has ended this attempt of the stage.");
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
    // Gangs take turns by the coordinator's own rule.
    return queries.isBusyBeside(
        attempt.stage(),
        stage -> attempts.keySet().stream().noneMatch(key -> key.get(0).equals(stage)));
  }

  @Override
  public Optional<Failure> meeting(Attempt attempt, int joined) {
    Running gang = running(attempt).orElse(null);
    if (gang == null) {
      return Optional.empty();
    }
    GangSpec spec = gang.stageAttempt().spec();
    gang.stage().gang().slots().makeUpForRatio(spec, gang.stageAttempt()::isOpen);
    // Spark takes a late success of the attempt before for one of this, and skips that task.
    int outputs = scheduler.outputs(TaskSpec.shuffleOf(attempt.operation()));
    if (joined > 0 && outputs > spec.size() - spec.tasks()) {
      return Optional.of(
          Failure.of(Failure.Kind.RESTART, "Spark launched only some ranks; all must run again."));
    }
    return gang.stage().checkSlots(gang.stageAttempt(), joined);
  }

  @Override
  public void logged(Attempt attempt, int rank, String text) {
    stageOf(attempt)
        .ifPresent(
            stage -> text.lines().forEach(line -> stage.gang().log("[rank " + rank + "] " + line)));
  }

  @Override
  public void failed(Attempt attempt, Failure failure, @Nullable Peer silent) {
    if (silent != null && !context.isLocal()) {
      // Its task would hold a slot that the next attempt needs. Spark does the same when it
      // notices.
      Resources.startDaemon("replace", () -> scheduler.replaceExecutor(silent.executor()));
    }
    if (failure.isFatal()) {
      gangsEnded.incrementAndGet();
    }
    attemptOf(attempt.stage(), attempt.number()).ifPresent(ended -> ended.failed(failure));
    stageOf(attempt).ifPresent(stage -> stage.failed(attempt, failure));
  }

  @Override
  public Optional<Runnable> succeeded(Attempt attempt, List<Peer> peers, List<RankReport> reports) {
    gangsEnded.incrementAndGet();
    Running ended = running(attempt).orElse(null);
    if (ended == null) {
      return Optional.empty();
    }
    ended.stage().succeeded(ended.stageAttempt());
    SparkGang gang = ended.stage().gang();
    for (Peer peer : peers) {
      LOG.info("{}, {}: {}", gang, peer, reports.get(peer.rank()));
    }
    String name =
        context.applicationId() + "-stage-" + attempt.stage() + "." + attempt.number() + ".json";
    return gang.traces().map(folder -> () -> folder.write(name, peers, reports));
  }
}
