package io.sparkcollectives.internal.python;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.calls.GroupCommunicator;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.python.WorkerCalls.Code;
import io.sparkcollectives.internal.python.WorkerChannel.Status;
import io.sparkcollectives.internal.python.WorkerChannel.WorkerRequest;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.util.Resources;
import io.sparkcollectives.spi.Rank;
import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Serves one rank's Python worker on a Unix socket. The rank's own thread feeds and reads the
 * worker, so the calls are made on another, and a third ends the worker if the gang fails. A worker
 * whose calls must not wait for each other opens further connections, each with a thread here.
 */
final class WorkerServer implements AutoCloseable {
  private static final long POLL_NANOS = Duration.ofMillis(50).toNanos();

  /** How long a worker may go on computing for a gang that has failed. */
  private static final Duration STOP_GRACE = Duration.ofMillis(700);

  /** What a worker reads from its first row, as JSON. {@code timeout} is in seconds. */
  record WorkerHeader(
      String path,
      String secret,
      int rank,
      int size,
      String host,
      int attempt,
      double timeout,
      String zone,
      boolean spills,
      boolean sharesMemory) {}

  private interface SocketTask {
    void run() throws IOException;
  }

  private final Communicator comm;
  private final RankContext rank;
  private final String secret = UUID.randomUUID().toString();
  private final List<Communicator> communicators = Collections.synchronizedList(new ArrayList<>());
  private final WorkerListener listener;
  private final Thread watcher;

  /** The threads that serve, each with its socket. */
  private final Map<Thread, Closeable> servers = new ConcurrentHashMap<>();

  /**
   * The memory of connections that have ended with a failed gang, whose engine may still use it.
   */
  private final Queue<SharedRegions> abandoned = new ConcurrentLinkedQueue<>();

  private volatile @Nullable WorkerListener furtherListener;
  private volatile @Nullable ProcessHandle worker;

  /** Whether the Python function has returned. Spark then reuses the worker, so we leave it be. */
  private volatile boolean returned;

  private volatile boolean closed;
  private volatile boolean disconnected;

  WorkerServer(Communicator comm) throws IOException {
    this.comm = comm;
    this.rank = GroupCommunicator.contextOf(comm);
    communicators.add(comm);
    this.listener = startListener(true);
    this.watcher = Resources.startDaemon("python-watch-" + comm.rank(), this::watch);
  }

  WorkerHeader header(String zone, boolean spills) {
    double timeout = rank.settings().get(CoreSettings.TIMEOUT).toMillis() / 1000.0;
    return new WorkerHeader(
        listener.path.toString(),
        secret,
        comm.rank(),
        comm.size(),
        rank.host(),
        rank.member().identity().attempt().number(),
        timeout,
        zone,
        spills,
        Rank.sharesMemory(comm));
  }

  /** Runs a task on a new thread, and closes the task's socket afterwards. */
  private void start(Closeable socket, SocketTask task) {
    Runnable guarded =
        () -> {
          servers.put(Thread.currentThread(), socket);
          try (socket) {
            if (!disconnected) {
              task.run();
            }
          } catch (IOException e) {
            // Either the gang has ended, or the rank's own thread hears from Spark that the worker
            // has.
          } catch (Exception | Error e) {
            var unused = rank.fail(e);
          } finally {
            servers.remove(Thread.currentThread());
          }
        };
    var unused = Resources.startDaemon("python-" + comm.rank(), guarded);
  }

  private void accept(WorkerListener from, boolean isFirst) throws IOException {
    while (true) {
      SocketChannel socket = from.accept();
      start(socket, () -> serve(new WorkerChannel(socket), isFirst));
    }
  }

  private void serve(WorkerChannel channel, boolean isFirst) throws IOException {
    byte[] expected = secret.getBytes(StandardCharsets.UTF_8);
    if (!MessageDigest.isEqual(channel.take(expected.length), expected)) {
      return;
    }
    int process = channel.read().next();
    if (isFirst) {
      rank.engine().adoptThread();
      worker = ProcessHandle.of(process).filter(WorkerServer::isDescendant).orElse(null);
      listener.close();
    }
    SharedRegions regions = new SharedRegions(rank);
    try {
      WorkerCalls calls = new WorkerCalls(communicators, regions);
      while (!returned) {
        answer(channel, calls, channel.read());
      }
    } finally {
      if (rank.member().failure() == null) {
        regions.releaseAll();
      } else {
        abandoned.add(regions);
      }
    }
  }

  /** Gives the path for further connections. */
  private String listen() throws IOException {
    WorkerListener further = furtherListener;
    if (further == null) {
      further = furtherListener = startListener(false);
    }
    return further.path.toString();
  }

  private WorkerListener startListener(boolean isFirst) throws IOException {
    WorkerListener started = new WorkerListener();
    start(started, () -> accept(started, isFirst));
    return started;
  }

  /** A worker in a container reports a process id that belongs to another process out here. */
  private static boolean isDescendant(ProcessHandle process) {
    return process
        .parent()
        .filter(parent -> parent.equals(ProcessHandle.current()) || isDescendant(parent))
        .isPresent();
  }

  private void answer(WorkerChannel channel, WorkerCalls calls, WorkerRequest request)
      throws IOException {
    Code code = Code.ALL.get(request.next());
    try {
      switch (code) {
        case RETURN -> {
          returned = true;
          channel.reply(Status.DONE, "");
        }
        case RAISE -> throw raised(request.text());
        case LOG -> {
          rank.log(request.text());
          channel.reply(Status.DONE, "");
        }
        case PROGRESS -> {
          rank.progress(request.nextLong(), request.nextLong(), request.text());
          channel.reply(Status.DONE, "");
        }
        case CHECKPOINT_DUE, CHECKPOINT, RESTORE ->
            WorkerCheckpoints.answer(code, calls.communicator(request.next()), request, channel);
        case ALLOCATE -> channel.reply(Status.DONE, allocate(calls, request));
        case LISTEN -> channel.reply(Status.DONE, listen());
        default -> channel.reply(calls.make(code, request));
      }
    } catch (IllegalArgumentException e) {
      channel.reply(Status.REFUSED, String.valueOf(e.getMessage()));
    } catch (CollectiveException e) {
      FailureReport report = FailureReport.of(String.valueOf(e.getMessage()));
      channel.reply(Status.FAILED, PythonFunctions.json(report.fields()));
    }
  }

  private String allocate(WorkerCalls calls, WorkerRequest request) {
    // After a failure the engine may still hold the memory of the failed call.
    rank.checkAlive();
    Arrays.stream(request.list()).forEach(calls::release);
    int number = request.next();
    ElementType type = ElementType.values()[request.next()];
    int count = request.next();
    String file = request.text();
    return rank.orFailGang(
        () -> {
          if (file.isEmpty()) {
            return calls.regions.allocate(number, type, count);
          }
          calls.regions.mapWorkerFile(number, type, count, Path.of(file));
          return "";
        });
  }

  /** Fails the gang if the worker dies, and kills the worker if the gang fails. */
  private void watch() {
    while (!closed && rank.member().failure() == null) {
      // Spark would not notice while a child of the worker keeps its sockets open.
      if (hasLostWorker()) {
        var unused = died();
      }
      LockSupport.parkNanos(POLL_NANOS);
    }
    long since = System.nanoTime();
    while (!closed && System.nanoTime() - since < STOP_GRACE.toNanos()) {
      LockSupport.parkNanos(POLL_NANOS);
    }
    disconnect();
    ProcessHandle running = worker;
    if (running != null && !returned) {
      Stream.concat(Stream.of(running), running.descendants())
          .toList()
          .forEach(ProcessHandle::destroyForcibly);
    }
  }

  boolean hasLostWorker() {
    ProcessHandle running = worker;
    return running != null && !running.isAlive() && !returned;
  }

  CollectiveException raised(String traceback) {
    return rank.member().abort(Failure.Kind.FATAL, rank + FailureReport.IN_PYTHON + traceback);
  }

  /** Reports a loss, so that the gang runs again: Spark too retries a task whose worker died. */
  CollectiveException died() {
    return rank.member()
        .abort(
            Failure.Kind.LOST,
            "The Python worker of "
                + rank
                + " has died. It may have crashed, or been killed for its memory:"
                + " see the executor's log, spark.python.worker.faulthandler.enabled and spark.executor.memoryOverhead.");
  }

  private void disconnect() {
    disconnected = true;
    servers.values().forEach(Resources::closeQuietly);
  }

  @Override
  public void close() {
    closed = true;
    LockSupport.unpark(watcher);
    Resources.awaitEnd(watcher);
    servers.keySet().forEach(Resources::awaitEnd);
    abandoned.forEach(SharedRegions::releaseAll);
  }
}
