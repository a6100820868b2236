package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.blas.Device;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntConsumer;

/** Multiplies rows with experts that are all in this JVM, so that no row travels. */
public final class LocalMultiplier implements BatchMultiplier {
  private static final int MAX_ROWS = 512;
  private static final int TILE_ELEMENTS = 2 << 20;

  private record LocalTile(Experts.PreparedExpert expert, IntRange rows) {}

  private final Experts experts;
  private final Workspace space;
  private final ExpertStages stages;
  private final int tileRows;

  /** The multiplier's buffers are freed when the task or rank ends. */
  public LocalMultiplier(Experts experts, Rank task) {
    this.experts = experts;
    this.space = experts.space.branch(task);
    this.stages = new ExpertStages(space);
    int widest = experts.widest();
    this.tileRows =
        Math.min(
            space.tileRows(0, widest, true),
            Math.max(1, Math.min(MAX_ROWS, TILE_ELEMENTS / Math.max(1, widest))));
  }

  @Override
  public Device.Hardware kind() {
    return space.device().kind();
  }

  @Override
  public void multiply(PackedRows x, ExpertChoices choices, PackedRows y, IntConsumer meanwhile) {
    SortedRows sorted = new SortedRows(x, choices, y, experts.all.size());
    List<LocalTile> tiles = new ArrayList<>();
    for (int group = 0; group < experts.all.size(); group++) {
      int rows = sorted.byGroup().count(group);
      for (int part = 0, parts = (rows + tileRows - 1) / tileRows; part < parts; part++) {
        IntRange own = IntRange.evenPart(rows, parts, part);
        tiles.add(
            new LocalTile(experts.all.get(group), own.shifted(sorted.byGroup().start(group))));
      }
    }
    TileLoop.Stage<LocalTile> up =
        (tile, slot) -> {
          int k = tile.expert().first().k();
          Device.Buffer input = space.input(slot, tile.rows().count(), k);
          sorted.gather(tile.rows(), new IntRange(0, k), input.span());
          stages.startUp(tile.expert(), input, tile.rows().count(), slot);
          if (kind() == Device.Hardware.ACCELERATOR) {
            meanwhile.accept(tiles.size());
          }
          return TileLoop.DONE;
        };
    TileLoop.Stage<LocalTile> down =
        (tile, slot) -> {
          stages.startDown(tile.expert(), tile.rows().count(), slot);
          return TileLoop.DONE;
        };
    TileLoop.Stage<LocalTile> deliver =
        (tile, slot) -> {
          sorted.deliver(tile.rows(), stages.finish(tile.expert(), tile.rows().count(), slot));
          return TileLoop.DONE;
        };
    space.run(tiles, List.of(up, TileLoop.afterMatMul(down), TileLoop.afterMatMul(deliver)));
  }
}
