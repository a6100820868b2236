package io.sparkcollectives.internal.gang;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.rendezvous.Attempt;
import io.sparkcollectives.internal.rendezvous.Coordinator;
import io.sparkcollectives.internal.rendezvous.Failure;
import io.sparkcollectives.internal.rendezvous.Member;
import io.sparkcollectives.internal.rendezvous.Peer;
import io.sparkcollectives.internal.rendezvous.Report;
import io.sparkcollectives.internal.rendezvous.Supervisor;
import io.sparkcollectives.internal.rendezvous.Terms;
import io.sparkcollectives.internal.rendezvous.Ticket;
import io.sparkcollectives.internal.settings.Settings;
import io.sparkcollectives.internal.spark.Scheduler;
import io.sparkcollectives.internal.util.Resources;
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

/** One SparkContext's coordinator. It brings what that and Spark see to each gang's launch. */
final class SparkSupervisor extends SparkListener implements Supervisor {
  private static final Logger LOG = LoggerFactory.getLogger(SparkSupervisor.class);
  private static final List<String> ENCRYPTION =
      List.of(
          "spark.network.crypto.enabled",
          "spark.authenticate.enableSaslEncryption",
          "spark.ssl.rpc.enabled");
  private static final Map<SparkContext, SparkSupervisor> ALL = new HashMap<>();

  private record Running(Launch launch, Submission submission) {}

  private final SparkContext context;
  private final Scheduler scheduler;
  private final Coordinator coordinator;
  private final Queries queries = new Queries();
  private final Map<Integer, Slots> slotsByProfile = new ConcurrentHashMap<>();
  private final AtomicInteger gangsEnded = new AtomicInteger();

  /** Keeps apart the operations of contexts whose ranks share a JVM. */
  private final long operationBase = (long) new Random().nextInt() << Integer.SIZE;

  private final Map<Integer, WeakReference<Launch>> launches = new ConcurrentHashMap<>();

  /** By stage and attempt number, for as long as the launch remembers them. */
  private final Map<List<Integer>, WeakReference<Submission>> submissions =
      new ConcurrentHashMap<>();

  private SparkSupervisor(SparkContext context) throws IOException {
    this.context = context;
    this.scheduler = new Scheduler(context);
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
    context.assertNotStopped();
    SparkSupervisor supervisor = ALL.get(context);
    if (supervisor == null) {
      try {
        supervisor = new SparkSupervisor(context);
      } catch (IOException e) {
        throw new CollectiveException("The driver cannot start its rendezvous: " + e, e);
      }
      context.addSparkListener(supervisor);
      context.addSparkListener(supervisor.queries);
      ALL.put(context, supervisor);
    }
    return supervisor;
  }

  private static synchronized void forget(SparkContext context) {
    ALL.remove(context);
  }

  Scheduler scheduler() {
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

  Ticket admit(int shuffle, Launch launch, Settings settings) {
    launches.values().removeIf(reference -> reference.get() == null);
    submissions.values().removeIf(reference -> reference.get() == null);
    launches.put(shuffle, new WeakReference<>(launch));
    return coordinator.ticket(operationBase | shuffle, settings.get(Settings.PORTS));
  }

  void expect(Submission submission) {
    Attempt attempt = submission.attempt();
    submissions.put(List.of(attempt.stage(), attempt.number()), new WeakReference<>(submission));
    coordinator.expect(attempt, submission.terms());
  }

  private Optional<Submission> submission(int stage, int number) {
    return Optional.ofNullable(submissions.get(List.of(stage, number))).map(WeakReference::get);
  }

  private Optional<Launch> launchOf(Attempt attempt) {
    return Optional.ofNullable(launches.get(Orders.shuffleOf(attempt.operation())))
        .map(WeakReference::get)
        .filter(launch -> !context.isStopped());
  }

  private Optional<Running> running(Attempt attempt) {
    return launchOf(attempt)
        .flatMap(launch -> launch.submission(attempt).map(latest -> new Running(launch, latest)));
  }

  @Override
  public void onTaskStart(SparkListenerTaskStart event) {
    submission(event.stageId(), event.stageAttemptId()).ifPresent(Submission::taskStarted);
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd event) {
    Submission submission = submission(event.stageId(), event.stageAttemptId()).orElse(null);
    if (submission == null) {
      return;
    }
    submission.taskEnded(event.reason());
    // Such a rank can tell us only by way of Spark.
    if (event.reason() instanceof ExceptionFailure failure
        && failure.className().equals(CollectiveException.class.getName())
        && String.valueOf(failure.description()).contains(Member.NO_DRIVER)) {
      Attempt attempt = submission.attempt();
      launchOf(attempt)
          .ifPresent(
              launch -> launch.end(attempt, Failure.of(Failure.Kind.FATAL, failure.description())));
    }
  }

  @Override
  public void onStageCompleted(SparkListenerStageCompleted event) {
    submission(event.stageInfo().stageId(), event.stageInfo().attemptNumber())
        .ifPresent(
            submission -> {
              submission.stageEnded();
              coordinator.dismiss(
                  submission.attempt(), "Spark has ended this attempt of the stage.");
            });
  }

  @Override
  public void onApplicationEnd(SparkListenerApplicationEnd event) {
    forget(context);
    coordinator.close();
  }

  @Override
  public int slots(Attempt attempt) {
    return launchOf(attempt).map(launch -> launch.gang().slots().count()).orElse(0);
  }

  @Override
  public boolean waitsForOwnQuery(Attempt attempt) {
    // Gangs take turns by the coordinator's own rule.
    return queries.isBusyBeside(
        attempt.stage(),
        stage -> submissions.keySet().stream().noneMatch(key -> key.get(0).equals(stage)));
  }

  @Override
  public Optional<Failure> meeting(Attempt attempt, int joined) {
    Running gang = running(attempt).orElse(null);
    if (gang == null) {
      return Optional.empty();
    }
    Terms terms = gang.submission().terms();
    gang.launch().gang().slots().makeUpForRatio(terms, gang.submission()::isOpen);
    // Spark takes a late success of the attempt before for one of this, and skips that task.
    int outputs = scheduler.outputs(Orders.shuffleOf(attempt.operation()));
    if (joined > 0 && outputs > terms.size() - terms.tasks()) {
      return Optional.of(
          Failure.of(Failure.Kind.RESTART, "Spark launched only some ranks; all must run again."));
    }
    return gang.launch().checkSlots(gang.submission(), joined);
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
    submission(attempt.stage(), attempt.number()).ifPresent(ended -> ended.failed(failure));
    launchOf(attempt).ifPresent(launch -> launch.failed(attempt, failure));
  }

  @Override
  public Optional<Runnable> succeeded(Attempt attempt, List<Peer> peers, List<Report> reports) {
    gangsEnded.incrementAndGet();
    Running ended = running(attempt).orElse(null);
    if (ended == null) {
      return Optional.empty();
    }
    ended.launch().succeeded(ended.submission());
    Gang gang = ended.launch().gang();
    for (Peer peer : peers) {
      LOG.info("{}, {}: {}", gang, peer, reports.get(peer.rank()));
    }
    String name =
        context.applicationId() + "-stage-" + attempt.stage() + "." + attempt.number() + ".json";
    return gang.traces().map(folder -> () -> folder.write(name, peers, reports));
  }
}
