package io.sparkcollectives.internal.calls;

import static io.sparkcollectives.internal.util.Checks.require;

import com.google.common.base.Throwables;
import com.google.common.collect.Iterators;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.engine.CallKind;
import io.sparkcollectives.internal.engine.CallPlan;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.spi.Checkpointer;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectStreamException;
import java.io.OutputStream;
import java.io.SequenceInputStream;
import java.nio.charset.StandardCharsets;
import java.util.Iterator;
import java.util.Locale;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Moves checkpoints between a group and the launcher's store, which only rank 0 talks to. */
record CheckpointCalls(CallPlanner planner) implements Checkpointer {
  private static final int PART_BYTES = 4 << 20;

  @Override
  public boolean isDue(long bytes) {
    RankContext context = planner.context();
    if (!context.checkpoints().outlivesAttempt()) {
      return false;
    }
    int[] due = {0};
    if (planner.rank() == 0
        && context.checkpointTimer().isDue(bytes, context.member().takeNotice())) {
      due[0] = 1;
    }
    run(new Scatters(planner).broadcast(Tensor.of(due), 0));
    return due[0] == 1;
  }

  @Override
  public void save(String name, StateWriter writer) {
    // A state may say that all ranks have done a step, so it is saved only once they are here.
    run(planner.agree(planner.call(CallKind.CHECKPOINT)));
    PartWriter parts = new PartWriter(name);
    try {
      writer.write(planner.rank() == 0 ? parts : OutputStream.nullOutputStream());
    } catch (IllegalArgumentException | ObjectStreamException unwritable) {
      parts.error = unwritable;
    } catch (IOException e) {
      throw planner.context().fail(e);
    }
    String own = planner.rank() == 0 ? parts.finish() : "";
    String refusal =
        new String(fromRankZero(own.getBytes(StandardCharsets.UTF_8)), StandardCharsets.UTF_8);
    planner.context().checkpointTimer().saved(refusal.isEmpty());
    require(refusal.isEmpty(), "%s", refusal);
  }

  @Override
  public <T> Optional<T> restore(String name, StateReader<T> reader) {
    run(planner.agree(planner.call(CallKind.RESTORE)));
    int[] next = {0};
    Iterator<InputStream> parts = Generator.iterator(() -> part(name, next[0]++));
    if (!parts.hasNext()) {
      return Optional.empty();
    }
    // Closing the stream fetches the parts that are left, so all ranks make the same calls.
    try (InputStream in = new SequenceInputStream(Iterators.asEnumeration(parts))) {
      return Optional.of(reader.read(in));
    } catch (IOException | ClassNotFoundException e) {
      throw planner.context().fail(e);
    }
  }

  private @Nullable InputStream part(String name, int index) {
    byte[] own;
    try {
      own = planner.rank() == 0 ? planner.context().checkpoints().get(name, index) : null;
    } catch (Exception e) {
      throw planner.context().failToRead(new IOException("The checkpoint cannot be read: " + e, e));
    }
    byte[] part = fromRankZero(own == null ? new byte[0] : own);
    return part.length == 0 ? null : new ByteArrayInputStream(part);
  }

  private byte[] fromRankZero(byte[] bytes) {
    Tensor sent = planner.rank() == 0 ? Tensor.of(bytes) : null;
    return run(new Scatters(planner).broadcastAny(sent, 0)).toByteArray();
  }

  private <R> R run(CallPlan<R> plan) {
    return planner.engine().run(planner.request(plan));
  }

  /** It never throws, because the writer may be in step with other ranks. No part is empty. */
  private final class PartWriter extends OutputStream {
    private final String name;
    private final ByteArrayOutputStream part = new ByteArrayOutputStream();
    private int index;
    private long bytes;
    private @Nullable Exception error;

    PartWriter(String name) {
      this.name = name;
    }

    @Override
    public void write(int value) {
      write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] data, int start, int length) {
      for (int done = 0; done < length; ) {
        if (part.size() == PART_BYTES) {
          send(false);
        }
        int count = Math.min(length - done, PART_BYTES - part.size());
        part.write(data, start + done, count);
        done += count;
      }
    }

    private void send(boolean last) {
      try {
        if (error == null) {
          planner.context().checkpoints().put(name, index++, part.toByteArray(), last);
        }
      } catch (Exception e) {
        error = e;
      }
      bytes += part.size();
      part.reset();
    }

    /** Sends the last part. Gives why the checkpoint was not kept, or else the empty text. */
    String finish() {
      send(true);
      if (error == null) {
        return "";
      }

      // Spark's RPC wraps the driver's errors.
      Object cause =
          error instanceof IllegalArgumentException
              ? error.getMessage()
              : Throwables.getRootCause(error);
      return String.format(
          Locale.ROOT, "A checkpoint of %,d bytes cannot be saved: %s", bytes, cause);
    }
  }
}
