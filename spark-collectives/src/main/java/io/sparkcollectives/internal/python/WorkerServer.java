package io.sparkcollectives.internal.python;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.calls.GroupCommunicator;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.python.WorkerCalls.Code;
import io.sparkcollectives.internal.python.WorkerChannel.Request;
import io.sparkcollectives.internal.python.WorkerChannel.Status;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.util.Resources;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Map;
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
  private static final int LONGEST_FOLDER = 50;

  private static final int SECRET_BYTES = 16;
  private static final SecureRandom RANDOM = new SecureRandom();

  private final Communicator comm;
  private final RankContext rank;
  private final Regions regions;
  private final Path path;
  private final byte[] secret = new byte[SECRET_BYTES];
  private final ServerSocketChannel listener;
  private final Thread server;
  private final Thread watcher;
  private volatile @Nullable SocketChannel socket;

  private volatile @Nullable ProcessHandle worker;

  /** Spark then gives the worker to other tasks, so it is no longer ours to watch or to end. */
  private volatile boolean returned;

  private volatile boolean closed;

  WorkerServer(Communicator comm) throws IOException {
    this.comm = comm;
    this.rank = GroupCommunicator.contextOf(comm);
    this.regions = new Regions(rank);
    RANDOM.nextBytes(secret);
    String temporary = System.getProperty("java.io.tmpdir");
    // Only its owner can enter a temporary folder.
    this.path =
        Files.createTempDirectory(
                Path.of(temporary.length() <= LONGEST_FOLDER ? temporary : "/tmp"), "collectives-")
            .toAbsolutePath()
            .resolve("rank");
    this.listener =
        ServerSocketChannel.open(StandardProtocolFamily.UNIX)
            .bind(UnixDomainSocketAddress.of(path));
    this.server = Resources.startDaemon("python-" + comm.rank(), this::serve);
    this.watcher = Resources.startDaemon("python-watch-" + comm.rank(), this::watch);
  }

  /** What the worker needs to connect. */
  Map<String, Object> endpoint() {
    return Map.of(
        "path",
        path.toString(),
        "secret",
        HexFormat.of().formatHex(secret),
        "rank",
        comm.rank(),
        "size",
        comm.size(),
        "timeout",
        rank.settings().get(CoreSettings.TIMEOUT).toMillis() / 1000.0);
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
    while (true) {
      SocketChannel accepted = listener.accept();
      socket = accepted;
      WorkerChannel channel = new WorkerChannel(accepted);
      if (!closed && MessageDigest.isEqual(channel.take(SECRET_BYTES), secret)) {
        worker = ProcessHandle.of(channel.read().next()).filter(WorkerServer::isOurs).orElse(null);
        stopListening();
        return channel;
      }
      accepted.close();
    }
  }

  /** In a container of its own, a worker has a number that is another process's here. */
  private static boolean isOurs(ProcessHandle process) {
    return process
        .parent()
        .filter(parent -> parent.equals(ProcessHandle.current()) || isOurs(parent))
        .isPresent();
  }

  private void answer(WorkerChannel channel, WorkerCalls calls, Request request)
      throws IOException {
    Code code = Code.of(request);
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
        case ALLOCATE -> channel.reply(Status.DONE, allocate(calls, request));
        default -> channel.reply(calls.make(code, request));
      }
    } catch (IllegalArgumentException e) {
      channel.reply(Status.REFUSED, String.valueOf(e.getMessage()));
    } catch (CollectiveException e) {
      channel.reply(Status.FAILED, String.valueOf(e.getMessage()));
    }
  }

  private String allocate(WorkerCalls calls, Request request) {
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
          regions.borrow(number, type, count, Path.of(file));
          return "";
        });
  }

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
    return rank.member().abort(Failure.Kind.FATAL, rank + " failed in Python:\n" + traceback);
  }

  /** Spark runs a task again whose worker has died, and so the gang runs again. */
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
