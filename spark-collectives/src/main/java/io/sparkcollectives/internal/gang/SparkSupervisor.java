package io.sparkcollectives.internal.gang;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.rendezvous.Attempt;
import io.sparkcollectives.internal.rendezvous.Coordinator;
import io.sparkcollectives.internal.rendezvous.Failure;
import io.sparkcollectives.internal.rendezvous.Peer;
import io.sparkcollectives.internal.rendezvous.Report;
import io.sparkcollectives.internal.rendezvous.Supervisor;
import io.sparkcollectives.internal.rendezvous.Terms;
import io.sparkcollectives.internal.rendezvous.Ticket;
import io.sparkcollectives.internal.rendezvous.TraceFile;
import io.sparkcollectives.internal.settings.Settings;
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
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.Stage;
import org.apache.spark.scheduler.StageInfo;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/** One SparkContext's coordinator, and what its verdicts mean for Spark's scheduler. */
final class SparkSupervisor extends SparkListener implements Supervisor {
  private static final Logger LOG = LoggerFactory.getLogger(SparkSupervisor.class);
  private static final List<String> ENCRYPTION =
      List.of(
          "spark.network.crypto.enabled",
          "spark.authenticate.enableSaslEncryption",
          "spark.ssl.rpc.enabled");
  private static final Map<SparkContext, SparkSupervisor> ALL = new HashMap<>();

  private final SparkContext context;
  private final Slots cluster;
  private final Coordinator coordinator;

  /** Keeps apart the operations of contexts whose ranks share a JVM. */
  private final long operationBase = (long) new Random().nextInt() << Integer.SIZE;

  private final Map<Integer, WeakReference<Launch>> launches = new ConcurrentHashMap<>();

  private SparkSupervisor(SparkContext context) throws IOException {
    this.context = context;
    this.cluster = new Slots(context);
    SparkConf conf = context.conf();
    String host = conf.get("spark.driver.host");
    boolean encrypted = ENCRYPTION.stream().anyMatch(name -> conf.getBoolean(name, false));
    this.coordinator =
        new Coordinator(
            host,
            InetAddress.getByName(conf.get("spark.driver.bindAddress", host)),
            encrypted,
            this);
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
      ALL.put(context, supervisor);
    }
    return supervisor;
  }

  private static synchronized void forget(SparkContext context) {
    ALL.remove(context);
  }

  Slots cluster() {
    return cluster;
  }

  Ticket admit(int shuffle, Launch launch, Settings settings) {
    launches.values().removeIf(reference -> reference.get() == null);
    launches.put(shuffle, new WeakReference<>(launch));
    return coordinator.ticket(operationBase | shuffle, settings.get(Settings.PORTS));
  }

  private Optional<Launch> launchOf(Attempt attempt) {
    return Optional.ofNullable(launches.get(Orders.shuffleOf(attempt.operation())))
        .map(WeakReference::get);
  }

  private Optional<Attempt> attemptOf(StageInfo stage) {
    Option<Object> shuffle = stage.shuffleDepId();
    return shuffle.isDefined() && stage.numTasks() > 0
        ? Optional.of(
            new Attempt(
                operationBase | (Integer) shuffle.get(), stage.stageId(), stage.attemptNumber()))
        : Optional.empty();
  }

  @Override
  public void onStageSubmitted(SparkListenerStageSubmitted event) {
    int tasks = event.stageInfo().numTasks();
    attemptOf(event.stageInfo())
        .ifPresent(
            attempt ->
                launchOf(attempt)
                    .map(Launch::terms)
                    .ifPresent(terms -> coordinator.expect(attempt, terms, tasks == terms.size())));
  }

  @Override
  public void onStageCompleted(SparkListenerStageCompleted event) {
    attemptOf(event.stageInfo())
        .ifPresent(
            attempt -> coordinator.dismiss(attempt, "Spark has ended this attempt of the stage."));
  }

  @Override
  public void onApplicationEnd(SparkListenerApplicationEnd event) {
    forget(context);
    coordinator.close();
  }

  @Override
  public int slots() {
    return cluster.count();
  }

  @Override
  public boolean isIncomplete(Attempt attempt) {
    return outputs().getNumAvailableOutputs(Orders.shuffleOf(attempt.operation())) > 0;
  }

  @Override
  public void meeting(Attempt attempt, Terms terms) {
    cluster.makeUpForRatio(terms, () -> runningStage(attempt).isPresent());
  }

  @Override
  public Failure failed(Attempt attempt, Failure failure, @Nullable Peer silent) {
    if (silent != null && !context.isLocal()) {
      // Its task would hold a slot that the next attempt needs. Spark does the same when it
      // notices.
      Resources.startDaemon("replace", () -> context.killAndReplaceExecutor(silent.executor()));
    }
    Optional<Launch> launch = launchOf(attempt);
    Optional<Stage> stage = runningStage(attempt);
    if (launch.isEmpty() || stage.isEmpty()) {
      return failure;
    }
    Failure counted =
        launch.get().count(failure, context.conf().getInt("spark.stage.maxConsecutiveAttempts", 4));
    if (counted.isFatal()) {
      context.cancelStage(attempt.stage(), launch.get().label() + " failed. " + counted.text());
    } else {
      LOG.warn("{} will run again: {}", launch.get().label(), failure.text());
      // The launch keeps the count, because Spark would count a mere restart as a failure.
      stage.get().clearFailures();
      outputs().unregisterAllMapAndMergeOutput(Orders.shuffleOf(attempt.operation()));
    }
    return counted;
  }

  @Override
  public void succeeded(Attempt attempt, List<Peer> peers, List<Report> reports) {
    Optional<Launch> launch = launchOf(attempt);
    if (launch.isEmpty()) {
      return;
    }
    launch.get().reset();
    for (Peer peer : peers) {
      LOG.info("{}, {}: {}", launch.get().label(), peer, reports.get(peer.rank()));
    }
    String name =
        context.applicationId() + "-stage-" + attempt.stage() + "." + attempt.number() + ".json";
    launch
        .get()
        .traces()
        .ifPresent(folder -> TraceFile.write(folder.resolve(name), peers, reports));
  }

  /**
   * Empty once its job has ended or a later attempt has begun: old attempts must disturb neither.
   */
  private Optional<Stage> runningStage(Attempt attempt) {
    if (context.isStopped()) {
      return Optional.empty();
    }
    Option<Stage> stage = context.dagScheduler().stageIdToStage().get(attempt.stage());
    boolean current =
        stage.isDefined() && stage.get().latestInfo().attemptNumber() == attempt.number();
    return current ? Optional.of(stage.get()) : Optional.empty();
  }

  private MapOutputTrackerMaster outputs() {
    return (MapOutputTrackerMaster) context.env().mapOutputTracker();
  }
}
