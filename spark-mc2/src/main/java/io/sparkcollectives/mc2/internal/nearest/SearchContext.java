package io.sparkcollectives.mc2.internal.nearest;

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

/** What all searches in one set of items share: devices, bounds and rounded items. Thread-safe. */
public final class SearchContext implements AutoCloseable {
  private static final int SAMPLED_PAGES = 8;
  private static final int SAMPLES_PER_PAGE = 16;

  private final Metric metric;
  private final Device float32;
  private final @Nullable Device bfloat16;
  private final boolean caches;

  /** Rounded items by their page's first id. The references are soft, as rounding is cheap. */
  private final Map<Long, SoftReference<ScoreBounds.Items>> rounded = new ConcurrentHashMap<>();

  private volatile Device device;
  private @Nullable ScoreBounds bounds;

  /**
   * A CPU with instructions for bfloat16 starts in that type. Accelerators do not: some round a
   * 16-bit product once more, and their time goes into copying the products back.
   *
   * @param caches whether the rounded items are cached for the next search
   */
  public SearchContext(Rank rank, Metric metric, boolean caches) {
    this.metric = metric;
    this.caches = caches;
    this.float32 = Devices.openAlone(rank, ElementType.FLOAT32);
    this.bfloat16 =
        float32.kind() == Device.Hardware.NATIVE
            ? Devices.openAlone(rank, ElementType.BFLOAT16)
            : null;
    this.device = bfloat16 == null ? float32 : bfloat16;
  }

  /** The device for the next matmuls. */
  public Device device() {
    return device;
  }

  /** Switches to float32, for items that bfloat16 cannot tell apart. */
  void refine() {
    device = float32;
  }

  /** Returns the bounds, which the first call fits to a sample of the items. */
  synchronized ScoreBounds bounds(List<Supplier<VectorPage>> pages) {
    if (bounds == null) {
      List<PageVector> sample = new ArrayList<>();
      int taken = Math.min(pages.size(), SAMPLED_PAGES);
      for (int p = 0; p < taken; p++) {
        VectorPage page = pages.get(p * pages.size() / taken).get();
        int count = Math.min(page.count(), SAMPLES_PER_PAGE);
        for (int i = 0; i < count; i++) {
          sample.add(page.vector(i * page.count() / count));
        }
      }
      bounds = new ScoreBounds(metric, sample.get(0).width, sample);
    }
    return bounds;
  }

  ScoreBounds.Items rounded(ScoreBounds fitted, VectorPage page, ElementType type) {
    SoftReference<ScoreBounds.Items> known = rounded.get(page.first());
    ScoreBounds.Items items = known == null ? null : known.get();
    if (items == null || items.values.type() != type) {
      items = fitted.items(page, type);
      if (caches) {
        rounded.put(page.first(), new SoftReference<>(items));
      }
    }
    return items;
  }

  @Override
  public void close() {
    rounded.clear();
    try (float32) {
      if (bfloat16 != null) {
        bfloat16.close();
      }
    }
  }
}
