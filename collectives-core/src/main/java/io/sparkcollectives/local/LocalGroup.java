package io.sparkcollectives.local;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.threads.ThreadGang;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.Settings;
import java.io.Serializable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Runs a function on several ranks, each a thread, with no Spark context. The ranks use the same
 * engine and transports as ranks on a cluster, so this suits unit tests. A group is immutable.
 */
public final class LocalGroup implements Serializable {
  private static final long serialVersionUID = 1;

  /** What each rank computes. */
  @FunctionalInterface
  public interface RankFunction<R> extends Serializable {
    R apply(Communicator comm) throws Exception;
  }

  /** What each rank does, if it has no result. */
  @FunctionalInterface
  public interface RankAction extends Serializable {
    void accept(Communicator comm) throws Exception;
  }

  private final int ranks;
  private final Settings settings;

  private final Map<String, List<String>> resources;

  private LocalGroup(int ranks, Settings settings, Map<String, List<String>> resources) {
    this.resources = resources;
    this.ranks = ranks;
    this.settings = settings;
  }

  /** A group of this many ranks, to give options to before running it. */
  public static LocalGroup of(int ranks) {
    return new LocalGroup(GangSpec.checkRanks(ranks), Settings.DEFAULTS, Map.of());
  }

  /** A copy with one setting changed, such as {@code ("timeout", "30s")}. */
  public LocalGroup option(String name, String value) {
    return new LocalGroup(ranks, settings.with(name, value), resources);
  }

  /** A copy whose ranks get these devices in turn, as from Spark: {@code ("gpu", "0", "1")}. */
  public LocalGroup resource(String name, String... addresses) {
    require(
        Checks.present(addresses, "addresses").length > 0,
        "addresses is empty; expected one or more.");
    Map<String, List<String>> more = new HashMap<>(resources);
    more.put(Checks.present(name, "name"), List.of(addresses));
    return new LocalGroup(ranks, settings, more);
  }

  /**
   * Runs the function on each of {@code ranks} threads, and returns the results in rank order.
   *
   * @throws CollectiveException with the first failure, whose exception is the cause
   */
  public static <R> List<R> run(int ranks, RankFunction<R> function) {
    return of(ranks).run(function);
  }

  /** Like {@link #run(int, RankFunction)}, with this group's size and options. */
  public <R> List<R> run(RankFunction<R> function) {
    Checks.present(function, "function");
    return new ThreadGang<R>(ranks, settings, resources, function::apply).run();
  }

  /** Like {@link #run(int, RankFunction)}, for no result. */
  public static void forEach(int ranks, RankAction action) {
    of(ranks).forEach(action);
  }

  /** Like {@link #run(RankFunction)}, for no result. */
  public void forEach(RankAction action) {
    Checks.present(action, "action");
    run(
        comm -> {
          action.accept(comm);
          return true;
        });
  }
}
