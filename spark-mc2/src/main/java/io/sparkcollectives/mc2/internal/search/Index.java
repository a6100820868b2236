package io.sparkcollectives.mc2.internal.search;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.select.Devices;
import io.sparkcollectives.mc2.Metric;
import io.sparkcollectives.spi.Rank;
import java.lang.ref.SoftReference;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What the searches in one set of items have in common. Tasks may share it. */
public final class Index implements AutoCloseable {
  private static final int SAMPLED_PAGES = 8;
  private static final int SAMPLED_OF_EACH = 16;

  private final Metric metric;
  private final Device fine;
  private final @Nullable Device coarse;
  private final boolean keeps;

  /** By a page's first id. They are soon made again, so the collector may take them. */
  private final Map<Long, SoftReference<Screen.Items>> rounded = new ConcurrentHashMap<>();

  private volatile Device device;
  private @Nullable Screen screen;

  /**
   * A CPU with instructions for bfloat16 starts with that. Accelerators do not: some round a 16-bit
   * product once more, and their time goes into copying the products back.
   *
   * @param keeps whether the rounded items stay for the next search
   */
  public Index(Rank rank, Metric metric, boolean keeps) {
    this.metric = metric;
    this.keeps = keeps;
    this.fine = Devices.openAlone(rank, ElementType.FLOAT32);
    this.coarse =
        fine.kind() == Device.Kind.NATIVE ? Devices.openAlone(rank, ElementType.BFLOAT16) : null;
    this.device = coarse == null ? fine : coarse;
  }

  /** The one that the next products should run on. */
  public Device device() {
    return device;
  }

  /** For items that bfloat16 cannot tell apart. */
  void refine() {
    device = fine;
  }

  synchronized Screen screen(List<Supplier<Page>> pages) {
    if (screen == null) {
      List<Vector> sample = new ArrayList<>();
      int taken = Math.min(pages.size(), SAMPLED_PAGES);
      for (int p = 0; p < taken; p++) {
        Page page = pages.get(p * pages.size() / taken).get();
        int count = Math.min(page.count(), SAMPLED_OF_EACH);
        for (int i = 0; i < count; i++) {
          sample.add(page.vector(i * page.count() / count));
        }
      }
      screen = new Screen(metric, sample.get(0).width, sample);
    }
    return screen;
  }

  Screen.Items rounded(Screen by, Page page, ElementType type) {
    SoftReference<Screen.Items> known = rounded.get(page.first());
    Screen.Items items = known == null ? null : known.get();
    if (items == null || items.values.type() != type) {
      items = by.items(page, type);
      if (keeps) {
        rounded.put(page.first(), new SoftReference<>(items));
      }
    }
    return items;
  }

  @Override
  public void close() {
    rounded.clear();
    try (fine) {
      if (coarse != null) {
        coarse.close();
      }
    }
  }
}
