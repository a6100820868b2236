package io.sparkcollectives.benchmarks;

import io.sparkcollectives.Communicator;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import org.apache.spark.SparkEnv;
import org.jspecify.annotations.Nullable;

/** A bare TCP connection between ranks 0 and 1, another between 2 and 3, and so on. */
final class PlainSockets implements AutoCloseable {
  /** At 1 Gbit/s this many bytes take longer to arrive than {@link #drain} sleeps. */
  private static final int READ_BYTES = 1 << 20;

  private final @Nullable SocketChannel socket;
  private final ByteBuffer out;
  private final ByteBuffer in;

  /** A collective call. Ranks from {@code ranks} on stay idle. */
  PlainSockets(Communicator comm, int ranks, int bytes) throws IOException {
    out = ByteBuffer.allocateDirect(bytes);
    in = ByteBuffer.allocateDirect(READ_BYTES);
    String own = SparkEnv.get().blockManager().blockManagerId().host();
    try (ServerSocketChannel server =
        ServerSocketChannel.open().bind(new InetSocketAddress(own, 0))) {
      List<SocketAddress> all = comm.allGatherObjects(server.getLocalAddress());
      socket =
          comm.rank() >= ranks
              ? null
              : comm.rank() % 2 == 0
                  ? server.accept()
                  : SocketChannel.open(all.get(comm.rank() - 1));
    }
  }

  /** Sends the bytes both ways at once, on threads of their own, while the caller works. */
  <R> R exchange(Callable<R> meanwhile) throws Exception {
    List<FutureTask<Boolean>> directions = new ArrayList<>();
    if (socket != null) {
      directions.add(new FutureTask<>(() -> socket.write(out.clear()) == out.capacity()));
      directions.add(new FutureTask<>(() -> drain(socket)));
    }
    directions.forEach(direction -> new Thread(direction).start());
    R result = meanwhile.call();
    for (FutureTask<Boolean> direction : directions) {
      Timing.check(direction.get(), "TCP");
    }
    return result;
  }

  /** Sleeps between reads, because waking for each packet would take the core from the caller. */
  private boolean drain(SocketChannel from) throws IOException, InterruptedException {
    for (int missing = out.capacity(); missing > 0; missing -= in.position()) {
      if (from.read(in.clear().limit(Math.min(READ_BYTES, missing))) < 0) {
        return false;
      }
      if (in.hasRemaining() && missing - in.position() > READ_BYTES) {
        Thread.sleep(4);
      }
    }
    return true;
  }

  @Override
  public void close() throws IOException {
    if (socket != null) {
      socket.close();
    }
  }
}
