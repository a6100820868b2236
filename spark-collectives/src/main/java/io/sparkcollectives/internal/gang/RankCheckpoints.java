package io.sparkcollectives.internal.gang;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.engine.CheckpointStore;
import io.sparkcollectives.internal.spark.DriverEndpoint;
import io.sparkcollectives.internal.util.JavaObjects;
import io.sparkcollectives.spi.Settings;
import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/** A rank's end of {@link DriverCheckpoints}. */
final class RankCheckpoints implements CheckpointStore {
  /**
   * Where an attempt's checkpoints are.
   *
   * @param resumes whether an earlier attempt has left any
   */
  record Route(String endpoint, int shuffle, int attempt, boolean resumes)
      implements Serializable {}

  /** Null in the gang of a lazy result. */
  private final @Nullable Route route;

  private final Settings settings;
  private boolean hasSaved;
  private long draftBytes;

  RankCheckpoints(@Nullable Route route, Settings settings) {
    this.route = route;
    this.settings = settings;
  }

  @Override
  public boolean outlivesAttempt() {
    return route != null;
  }

  @Override
  public void put(String name, int index, byte[] part, boolean last) {
    require(
        route != null,
        "a lazy result must give all its rows again after a loss, so only run has checkpoints.");
    draftBytes = (index == 0 ? 0 : draftBytes) + part.length;
    require(
        draftBytes <= settings.get(GangSettings.MAX_CHECKPOINT_SIZE),
        "the limit is %,d bytes. Save less, or raise spark.collectives.maxCheckpointSize.",
        settings.get(GangSettings.MAX_CHECKPOINT_SIZE));
    hasSaved = true;
    var unused = ask(name, index, part, last);
  }

  @Override
  public byte @Nullable [] get(String name, int index) {
    if (route == null || !(route.resumes() || hasSaved)) {
      return null;
    }
    byte[] part = ask(name, index, null, false);
    return part.length == 0 ? null : part;
  }

  private byte[] ask(String name, int index, byte @Nullable [] part, boolean last) {
    Route to = requireNonNull(route);
    var message =
        new DriverCheckpoints.PartMessage(to.shuffle(), to.attempt(), name, index, part, last);
    return DriverEndpoint.ask(to.endpoint(), JavaObjects.write(message));
  }
}
