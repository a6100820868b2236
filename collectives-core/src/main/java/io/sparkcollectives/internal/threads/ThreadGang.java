package io.sparkcollectives.internal.threads;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.calls.GroupCommunicator;
import io.sparkcollectives.internal.control.diagnosis.TraceFile;
import io.sparkcollectives.internal.control.driver.Coordinator;
import io.sparkcollectives.internal.control.driver.Supervisor;
import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.control.protocol.JoinToken;
import io.sparkcollectives.internal.control.protocol.Peer;
import io.sparkcollectives.internal.control.protocol.RankReport;
import io.sparkcollectives.internal.control.rank.RankIdentity;
import io.sparkcollectives.internal.engine.CheckpointStore;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.objects.KryoCodec;
import io.sparkcollectives.internal.objects.ObjectCodec;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.settings.Folder;
import io.sparkcollectives.internal.util.Resources;
import io.sparkcollectives.spi.Settings;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** Launches one gang as threads, with a coordinator of its own on loopback. */
public final class ThreadGang<R> implements Supervisor {
  /** How long the caller waits, after a failure, for a rank that ignores interrupts. */
  private static final Duration STRAGGLER_LIMIT = Duration.ofSeconds(4);

  /** What each thread computes. */
  public interface Task<R> {
    R apply(Communicator comm) throws Exception;
  }

  private final int size;
  private final Settings settings;
  private final Map<String, List<String>> resources;
  private final Task<R> function;
  private final Optional<Path> traceFolder;
  private final List<R> results;
  private final AtomicReference<@Nullable CollectiveException> error = new AtomicReference<>();
  private final CheckpointStore checkpoints = new MemoryCheckpoints();
  private final CountDownLatch running;
  private volatile boolean cancelled;

  public ThreadGang(
      int size, Settings settings, Map<String, List<String>> resources, Task<R> function) {
    this.resources = resources;
    this.size = size;
    this.settings = settings;
    this.function = function;
    this.traceFolder = settings.get(CoreSettings.TRACE).map(ThreadGang::created);
    this.results = Collections.synchronizedList(new ArrayList<>(Collections.nCopies(size, null)));
    this.running = new CountDownLatch(size);
  }

  public List<R> run() {
    Attempt attempt = new Attempt(new Random().nextLong(), 0, 0);
    InetAddress loopback = InetAddress.getLoopbackAddress();
    String host = loopback.getHostAddress();
    try (Coordinator coordinator =
        new Coordinator(host, loopback, settings.get(CoreSettings.ENCRYPT), this)) {
      JoinToken token = coordinator.token(attempt.operation(), settings.get(CoreSettings.PORTS));
      GangSpec spec = GangSpec.of(size, size, settings, false);
      for (int rank = 0; rank < size; rank++) {
        RankIdentity identity =
            new RankIdentity(token, attempt, spec, rank, host, "local", () -> cancelled);
        Resources.startDaemon("rank-" + rank, () -> runRank(identity));
      }
      awaitRanks();
    } catch (IOException e) {
      throw new CollectiveException("Cannot start a local group: " + e.getMessage(), e);
    }
    CollectiveException failure = error.get();
    if (failure != null) {
      throw new CollectiveException(String.valueOf(failure.getMessage()), failure.getCause());
    }
    return Collections.unmodifiableList(new ArrayList<>(results));
  }

  @Override
  public void logged(Attempt attempt, int rank, String text) {
    text.lines().forEach(line -> System.out.println("[rank " + rank + "] " + line));
  }

  @Override
  public Optional<Runnable> succeeded(Attempt attempt, List<Peer> peers, List<RankReport> reports) {
    return traceFolder
        .map(folder -> folder.resolve("local-" + UUID.randomUUID() + ".json"))
        .map(
            file ->
                () ->
                    TraceFile.write(
                        file.toString(), () -> Files.newOutputStream(file), peers, reports));
  }

  /** Creates the trace folder early, so that a bad one is found before the gang runs. */
  private static Path created(Folder folder) {
    try {
      return folder.createLocally();
    } catch (IOException e) {
      throw folder.unusable(CoreSettings.TRACE, e);
    }
  }

  private void awaitRanks() {
    try {
      while (error.get() == null && running.getCount() > 0) {
        running.await(50, TimeUnit.MILLISECONDS);
      }
      running.await(STRAGGLER_LIMIT.toMillis(), TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      cancelled = true;
      Thread.currentThread().interrupt();
      throw new CollectiveException("The local group was cancelled by an interrupt.", e);
    }
  }

  private void runRank(RankIdentity identity) {
    int cores = Math.max(1, Runtime.getRuntime().availableProcessors() / size);
    Map<String, String> own = new HashMap<>();
    resources.forEach(
        (name, addresses) -> own.put(name, addresses.get(identity.rank() % addresses.size())));
    try (RankContext context = new RankContext(identity, settings, cores, own, checkpoints)) {
      try {
        context.join();
        ObjectCodec codec = ObjectCodec.lazy(() -> KryoCodec.plain());
        R result = function.apply(GroupCommunicator.world(context, codec));
        context.finish();
        results.set(identity.rank(), result);
      } catch (Throwable e) {
        Failure first = context.fail(Failure.Kind.FATAL, e);
        if (!(e instanceof CollectiveException) && first.text().startsWith(identity + " failed")) {
          error.set(
              new CollectiveException(first.text(), e)); // The original exception, not a copy.
        } else {
          error.compareAndSet(null, first.toException(null));
        }
      }
    } catch (RuntimeException | Error e) {
      cancelled = true;
      error.compareAndSet(null, new CollectiveException(identity + " failed: " + e, e));
    } finally {
      running.countDown();
    }
  }
}
