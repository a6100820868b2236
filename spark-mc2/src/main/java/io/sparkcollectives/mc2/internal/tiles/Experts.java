package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The prepared weights of one rank or one executor, in the order of their groups. */
public final class Experts implements AutoCloseable {
  /** One matrix; or with {@code down}, a gated SiLU expert. */
  record PreparedExpert(PreparedLayer first, @Nullable PreparedLayer down) {}

  public final Workspace space;
  final List<PreparedExpert> all = new ArrayList<>();
  private final boolean resident;

  private Experts(Workspace space, boolean resident) {
    this.space = space;
    this.resident = resident || space.device().kind() != Device.Hardware.NATIVE;
  }

  /**
   * A collective call. The experts are freed when the rank ends.
   *
   * @param resident false if there is no room for them outside the heap
   */
  public static Experts onRank(Communicator comm, ElementType type, boolean resident) {
    return new Experts(new Workspace(comm, type), resident);
  }

  /** Experts that all tasks of an executor share, until they are closed. */
  public static Experts shared(Rank task, ElementType type, boolean resident) {
    return new Experts(Workspace.shared(task, type), resident);
  }

  /** Adds one matrix. With {@code lazily}, it is prepared only once a dense row needs it. */
  public void add(Affine given, boolean lazily) {
    all.add(new PreparedExpert(layer(given, lazily), null));
  }

  /**
   * Adds a gated SiLU expert.
   *
   * @param up (H, 2 · band): the gate's columns, and then those that it multiplies
   * @param down (band, H)
   */
  public void addGated(Tensor up, Tensor down) {
    all.add(
        new PreparedExpert(
            layer(new Affine(up, null), false), layer(new Affine(down, null), false)));
  }

  private PreparedLayer layer(Affine given, boolean lazily) {
    Tensor weight = given.weight();
    Device.MatMul product =
        !resident && weight.size() > 0
            ? space.traced(new HeapWeight(space.device(), weight))
            : lazily ? onFirstUse(() -> space.prepare(weight)) : space.prepare(weight);
    return new PreparedLayer(given.k(), given.n(), product, space.widened(given.bias()));
  }

  private static Device.MatMul onFirstUse(Supplier<Device.MatMul> prepare) {
    return new Device.MatMul() {
      private Device.@Nullable MatMul prepared;

      private synchronized Device.MatMul get() {
        prepared = prepared == null ? prepare.get() : prepared;
        return prepared;
      }

      @Override
      public void run(Device.Buffer x, int rows, Device.Buffer y, int at) {
        get().run(x, rows, y, at);
      }
    };
  }

  /** The length of a plain expert's result. */
  public int outputs(int expert) {
    return all.get(expert).first().n();
  }

  public String engine() {
    return space.engine();
  }

  /** The most values that a row has anywhere on its way through an expert. */
  int widest() {
    return all.stream()
        .mapToInt(expert -> Math.max(expert.first().k(), expert.first().n()))
        .max()
        .orElse(1);
  }

  @Override
  public void close() {
    space.close();
  }
}
