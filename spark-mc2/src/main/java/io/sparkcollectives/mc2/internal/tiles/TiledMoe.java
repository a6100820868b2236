package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.internal.device.Affine;
import io.sparkcollectives.mc2.internal.device.Device;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Span;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Dispatch, gated SiLU experts and combine. Each of an expert's tp holders has a band of its inner
 * units, so it needs the whole token and sends a partial sum home.
 */
public final class TiledMoe extends TiledOperator {
  private record Expert(Layer up, Layer down) {}

  private final Communicator comm;
  private final int tp;
  private final int hidden;
  private final int allExperts;
  private final ExpertExchange exchange;
  private final Activations silu = new Activations(Activation.SILU);
  private final List<Expert> experts = new ArrayList<>();

  public TiledMoe(Communicator comm, int tp, ElementType type, int hidden, int allExperts) {
    super(comm, type);
    this.comm = comm;
    this.tp = tp;
    this.hidden = hidden;
    this.allExperts = allExperts;
    this.exchange = new ExpertExchange(comm, space);
  }

  /** The experts that this rank holds a band of, which must be added in this order. */
  public IntStream ownExperts() {
    BlockLayout owners = BlockLayout.even(allExperts, comm.size() / tp);
    return IntStream.range(owners.start(comm.rank() / tp), owners.end(comm.rank() / tp));
  }

  /**
   * Copies the next expert's band.
   *
   * @param up (H, 2 · band): the gate's columns, and then those that it multiplies
   * @param down (band, H)
   */
  public void add(Tensor up, Tensor down) {
    experts.add(
        new Expert(space.prepare(new Affine(up, null)), space.prepare(new Affine(down, null))));
  }

  /** A collective call. Gives each token's result, or null if no rank has a token. */
  public @Nullable List<Span> run(List<Span> tokens, TopKGate.Choices choices) {
    int[] mine = new int[allExperts];
    Arrays.stream(choices.experts()).forEach(expert -> mine[expert]++);
    Counts counts = Counts.exchange(comm, mine);
    if (counts.isEmpty()) {
      return null;
    }
    ExpertAssignment assignment = new ExpertAssignment(comm, counts, tp);
    int[] choiceOf = sortByExpert(choices.experts(), assignment.home());
    List<Span> ys =
        tokens.stream().map(unused -> Span.allocate(space.accumulator, hidden)).toList();
    ExpertExchange.Copier fromHome =
        (rows, message) -> {
          for (int i = 0; i < rows.count(); i++) {
            tokens
                .get(choiceOf[rows.from() + i] / choices.topK())
                .copyTo(0, message, i * hidden, hidden);
          }
        };
    Span row = Span.allocate(space.accumulator, hidden);
    ExpertExchange.Copier toHome =
        (rows, message) -> {
          for (int i = 0; i < rows.count(); i++) {
            int choice = choiceOf[rows.from() + i];
            message.copyTo(i * hidden, row, 0, hidden);
            addScaled(row, choices.shares()[choice], ys.get(choice / choices.topK()));
          }
        };
    space.run(
        assignment.tiles(space, hidden),
        List.of(
            (tile, slot) -> exchange.dispatch(tile, slot, hidden, fromHome),
            this::multiplyUp,
            TileLoop.afterMatMul(this::multiplyDown),
            TileLoop.afterMatMul((tile, slot) -> exchange.sendHome(tile, slot, hidden)),
            (tile, slot) -> {
              exchange.receive(tile, slot, hidden, tp, toHome);
              return TileLoop.DONE;
            }));
    return ys;
  }

  /** For each home row, the choice that it stands for. */
  private static int[] sortByExpert(int[] experts, BlockLayout home) {
    int[] next = IntStream.range(0, home.blocks()).map(home::start).toArray();
    int[] choiceOf = new int[experts.length];
    for (int choice = 0; choice < experts.length; choice++) {
      choiceOf[next[experts[choice]]++] = choice;
    }
    return choiceOf;
  }

  private CompletableFuture<?> multiplyUp(ExpertAssignment.Tile tile, int slot) {
    if (tile.expert() >= 0) {
      Layer up = experts.get(tile.expert()).up();
      int rows = tile.guestRows();
      Device.Buffer x = space.input(slot, rows, hidden);
      Tensors.span(exchange.arrived(tile, slot, hidden)).copyTo(x.span());
      up.product().run(x, rows, space.briefProduct(slot, rows, up.n()), 0);
    }
    return TileLoop.DONE;
  }

  private CompletableFuture<?> multiplyDown(ExpertAssignment.Tile tile, int slot) {
    if (tile.expert() >= 0) {
      Layer down = experts.get(tile.expert()).down();
      int rows = tile.guestRows();
      int band = down.k();
      Span both = space.briefProduct(slot, rows, 2 * band).span();
      Device.Buffer inner = space.input("inner", slot, rows, band);
      for (int row = 0; row < rows; row++) {
        silu.apply(
            both.slice(2 * row * band, band),
            both.slice((2 * row + 1) * band, band),
            inner.span().slice(row * band, band));
      }
      down.product().run(inner, rows, space.product(slot, rows, hidden), 0);
    }
    return TileLoop.DONE;
  }

  private static void addScaled(Span values, double factor, Span sums) {
    if (values.compactArray() instanceof float[] floats) {
      float[] into = (float[]) sums.compactArray();
      float scale = (float) factor;
      for (int i = 0; i < into.length; i++) {
        into[i] += scale * floats[i];
      }
    } else {
      double[] doubles = (double[]) values.compactArray();
      double[] into = (double[]) sums.compactArray();
      for (int i = 0; i < into.length; i++) {
        into[i] += factor * doubles[i];
      }
    }
  }
}
