package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.blas.Device;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntConsumer;

/** Products with experts that are all at hand, so that no row travels. */
public final class LocalProducts implements Products {
  private static final int MOST_ROWS = 512;
  private static final int TILE_ELEMENTS = 2 << 20;

  private record Tile(Experts.Expert expert, Range rows) {}

  private final Experts experts;
  private final Workspace space;
  private final ExpertStages stages;
  private final int step;

  /** Its buffers are freed when the task or rank ends. */
  public LocalProducts(Experts experts, Rank task) {
    this.experts = experts;
    this.space = experts.space.branch(task);
    this.stages = new ExpertStages(space);
    int widest = experts.widest();
    this.step =
        Math.min(
            space.tileRows(0, widest, true),
            Math.max(1, Math.min(MOST_ROWS, TILE_ELEMENTS / Math.max(1, widest))));
  }

  @Override
  public Device.Kind kind() {
    return space.device().kind();
  }

  @Override
  public void multiply(PackedRows x, Choices choices, PackedRows y, IntConsumer meanwhile) {
    SortedRows sorted = new SortedRows(x, choices, y, experts.all.size(), new Range(0, x.count()));
    List<Tile> tiles = new ArrayList<>();
    for (int group = 0; group < experts.all.size(); group++) {
      int rows = sorted.byGroup().count(group);
      for (int part = 0, parts = (rows + step - 1) / step; part < parts; part++) {
        tiles.add(
            new Tile(
                experts.all.get(group),
                Range.share(rows, parts, part).shifted(sorted.byGroup().start(group))));
      }
    }
    space.run(
        tiles,
        List.of(
            (tile, slot) -> {
              int k = tile.expert().first().k();
              Device.Buffer input = space.input(slot, tile.rows().count(), k);
              sorted.gather(tile.rows(), new Range(0, k), input.span());
              stages.first(tile.expert(), input, tile.rows().count(), slot);
              if (kind() == Device.Kind.ACCELERATOR) {
                meanwhile.accept(tiles.size());
              }
              return TileLoop.DONE;
            },
            TileLoop.afterMatMul(
                (tile, slot) -> {
                  stages.second(tile.expert(), tile.rows().count(), slot);
                  return TileLoop.DONE;
                }),
            TileLoop.afterMatMul(
                (tile, slot) -> {
                  sorted.deliver(
                      tile.rows(), stages.finish(tile.expert(), tile.rows().count(), slot));
                  return TileLoop.DONE;
                })));
  }
}
