package io.sparkcollectives.internal.python;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.spi.Checkpointer;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;

/**
 * Streams a worker's pickled checkpoints, whose other end is _checkpoints.py. A request names the
 * checkpoint. Its parts then travel as requests or replies of their own, and an empty one ends
 * them.
 */
final class WorkerCheckpoints {
  private static final int PART_BYTES = 1 << 20;

  private WorkerCheckpoints() {}

  static void answer(
      WorkerCalls.Code code,
      Communicator comm,
      WorkerChannel.WorkerRequest request,
      WorkerChannel channel)
      throws IOException {
    Checkpointer checkpoints = Checkpointer.of(comm);
    boolean due = false;
    try {
      switch (code) {
        case CHECKPOINT_DUE -> due = checkpoints.isDue(request.nextLong());
        case CHECKPOINT -> checkpoints.save(request.text(), out -> receive(channel, out));
        default -> checkpoints.restore(request.text(), in -> send(in, channel));
      }
    } catch (UncheckedIOException lostWorker) {
      throw lostWorker.getCause();
    }
    channel.reply(WorkerChannel.Status.DONE, due ? "due" : "");
  }

  /** The channel's errors pass the checkpointer unchecked, because a lost worker is retried. */
  private static void receive(WorkerChannel channel, OutputStream out) {
    try {
      byte[] part;
      do {
        channel.reply(WorkerChannel.Status.DONE, "");
        part = channel.read().bytes();
        out.write(part);
      } while (part.length > 0);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static boolean send(InputStream in, WorkerChannel channel) {
    try {
      for (byte[] part = in.readNBytes(PART_BYTES);
          part.length > 0;
          part = in.readNBytes(PART_BYTES)) {
        channel.reply(WorkerChannel.Status.DONE, part);
      }
      return true;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
