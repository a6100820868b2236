package io.sparkcollectives.ml.internal.als;

import com.google.common.collect.Iterators;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.ml.internal.fit.Trainer;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.spi.Rank;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/**
 * Alternates between the items and the users. The factors are sharded, and lie in the two sides. A
 * checkpoint has only the items', from which the users' follow. Every rank's result is its own
 * factors, as {@link FactorChunks}.
 */
final class AlsTrainer implements Trainer<AlsTrainer.AlsState, Iterator<byte[]>> {
  /** {@code hasUsers} is false after a checkpoint has been read. */
  record AlsState(int iterations, boolean hasUsers) {}

  private final Communicator comm;
  private final AlsParams params;
  private final RatingSide users;
  private final RatingSide items;
  private final FactorSolver solver;
  private final long itemCount;

  AlsTrainer(Rows rows, AlsParams params) {
    this.comm = rows.comm();
    this.params = params;
    List<RatingSide> sides = RatingSide.place(rows, params.rank());
    this.users = sides.get(0);
    this.items = sides.get(1);
    this.itemCount = comm.sum((long) items.ids.size());
    this.solver = new FactorSolver(comm, params);
    var unused = Rank.of(comm).atEnd(solver::close);
  }

  @Override
  public AlsState start(Rows rows) {
    if (params.iterations() == 0) {
      FirstFactors.draw(comm, params, 1, items);
    }
    return new AlsState(0, false);
  }

  private void provideUsers(AlsState state) {
    if (!state.hasUsers() && state.iterations() == 0) {
      FirstFactors.draw(comm, params, 0, users);
    } else if (!state.hasUsers()) {
      solver.solve(users, items);
    }
  }

  @Override
  public AlsState step(Rows rows, AlsState state) {
    provideUsers(state);
    solver.solve(items, users);
    solver.solve(users, items);
    return new AlsState(state.iterations() + 1, true);
  }

  @Override
  public boolean isDone(AlsState state) {
    return state.iterations() == params.iterations();
  }

  @Override
  public Iterator<byte[]> finish(Rows rows, AlsState state) {
    provideUsers(state);
    return Iterators.concat(
        FactorChunks.write(users, 0, params.rank()), FactorChunks.write(items, 1, params.rank()));
  }

  @Override
  public int maxIterations() {
    return params.iterations();
  }

  @Override
  public long stateValues(AlsState state) {
    return itemCount * (params.rank() + 1) / 2;
  }

  @Override
  public Optional<String> progress(AlsState state) {
    return Optional.of(String.format(Locale.ROOT, "factors of %,d items", itemCount));
  }

  /** Streams the ranks' chunks through rank 0, one at a time. */
  @Override
  public void write(AlsState state, ObjectOutputStream out) throws IOException {
    out.writeInt(state.iterations());
    Iterator<byte[]> own = FactorChunks.write(items, 1, params.rank());
    for (int sender = 0; sender < comm.size(); sender++) {
      if (comm.rank() == 0) {
        for (Iterator<byte[]> chunks = sender == 0 ? own : received(sender); chunks.hasNext(); ) {
          byte[] chunk = chunks.next();
          out.writeInt(chunk.length);
          out.write(chunk);
        }
      } else if (comm.rank() == sender) {
        own.forEachRemaining(this::send);
        send(new byte[0]);
      }
    }
    out.writeInt(0);
  }

  private void send(byte[] chunk) {
    comm.send(Tensor.of(new int[] {chunk.length}), 0);
    comm.send(Tensor.of(chunk), 0);
  }

  /** The chunks that a rank sends, up to its empty one. */
  private Iterator<byte[]> received(int sender) {
    return Generator.iterator(
        () -> {
          int[] length = {0};
          comm.receive(Tensor.of(length), sender);
          byte[] chunk = new byte[length[0]];
          comm.receive(Tensor.of(chunk), sender);
          return chunk.length == 0 ? null : chunk;
        });
  }

  @Override
  public AlsState read(ObjectInputStream in) throws IOException {
    int iterations = in.readInt();
    int rank = params.rank();
    for (int length = in.readInt(); length > 0; length = in.readInt()) {
      FactorChunks.read(
              in.readNBytes(length),
              rank,
              (id, factor) -> Map.entry(items.ids.numberOf(id), factor))
          .filter(item -> item.getKey() >= 0)
          .forEach(
              item ->
                  System.arraycopy(item.getValue(), 0, items.factors, item.getKey() * rank, rank));
    }
    return new AlsState(iterations, false);
  }
}
