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
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.Arrays;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Serves one rank's Python worker on a Unix socket. The rank's own thread feeds and reads the
 * worker, so the calls are made on another, and a third ends the worker if the gang fails.
 */
final class WorkerServer implements AutoCloseable {
  private static final long POLL_NANOS = Duration.ofMillis(50).toNanos();

  /** How long a worker may go on computing for a gang that has failed. */
  private static final Duration STOP_GRACE = Duration.ofMillis(700);

  /** A socket's path has about 104 bytes, and YARN's temporary folders are longer. */
  private static final int MAX_FOLDER_LENGTH = 50;

  /** What a worker reads from its first row, as JSON. {@code timeout} is in seconds. */
  record WorkerHeader(
      String path,
      String secret,
      int rank,
      int size,
      double timeout,
      String zone,
      boolean spills,
      boolean sharesMemory) {}

  private final Communicator comm;
  private final RankContext rank;
  private final SharedRegions regions;
  private final Path path;
  private final String secret = UUID.randomUUID().toString();
  private final ServerSocketChannel listener;
  private final Thread server;
  private final Thread watcher;
  private volatile @Nullable SocketChannel socket;
  private volatile @Nullable ProcessHandle worker;

  /** Whether the Python function has returned. Spark then reuses the worker, so we leave it be. */
  private volatile boolean returned;

  private volatile boolean closed;

  WorkerServer(Communicator comm) throws IOException {
    this.comm = comm;
    this.rank = GroupCommunicator.contextOf(comm);
    this.regions = new SharedRegions(rank);
    String temporary = System.getProperty("java.io.tmpdir");
    // Only its owner can enter a temporary folder.
    this.path =
        Files.createTempDirectory(
                Path.of(temporary.length() <= MAX_FOLDER_LENGTH ? temporary : "/tmp"),
                "collectives-")
            .toAbsolutePath()
            .resolve("rank");
    this.listener =
        ServerSocketChannel.open(StandardProtocolFamily.UNIX)
            .bind(UnixDomainSocketAddress.of(path));
    this.server = Resources.startDaemon("python-" + comm.rank(), this::serve);
    this.watcher = Resources.startDaemon("python-watch-" + comm.rank(), this::watch);
  }

  WorkerHeader header(String zone, boolean spills) {
    double timeout = rank.settings().get(CoreSettings.TIMEOUT).toMillis() / 1000.0;
    return new WorkerHeader(
        path.toString(),
        secret,
        comm.rank(),
        comm.size(),
        timeout,
        zone,
        spills,
        Rank.sharesMemory(comm));
  }

  private void serve() {
    rank.engine().adoptThread();
    try {
      WorkerChannel channel = accept();
      WorkerCalls calls = new WorkerCalls(comm, regions);
      while (!returned) {
        answer(channel, calls, channel.read());
      }
    } catch (IOException e) {
      // Either the gang has ended, or the rank's own thread hears from Spark that the worker has.
    } catch (RuntimeException | Error e) {
      var unused = rank.fail(e);
    } finally {
      disconnect();
    }
  }

  private WorkerChannel accept() throws IOException {
    byte[] expected = secret.getBytes(StandardCharsets.UTF_8);
    while (true) {
      SocketChannel accepted = listener.accept();
      socket = accepted;
      WorkerChannel channel = new WorkerChannel(accepted);
      if (!closed && MessageDigest.isEqual(channel.take(expected.length), expected)) {
        worker =
            ProcessHandle.of(channel.read().next()).filter(WorkerServer::isDescendant).orElse(null);
        stopListening();
        return channel;
      }
      accepted.close();
    }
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
            return regions.allocate(number, type, count);
          }
          regions.mapWorkerFile(number, type, count, Path.of(file));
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

  private void stopListening() {
    Resources.closeQuietly(listener);
    Resources.closeQuietly(() -> Files.deleteIfExists(path));
    Resources.closeQuietly(() -> Files.deleteIfExists(path.getParent()));
  }

  private void disconnect() {
    stopListening();
    Resources.closeQuietly(socket);
  }

  @Override
  public void close() {
    closed = true;
    LockSupport.unpark(watcher);
    Resources.awaitEnd(watcher);
    Resources.awaitEnd(server);
    if (!server.isAlive()) {
      regions.releaseAll();
    }
  }
}
