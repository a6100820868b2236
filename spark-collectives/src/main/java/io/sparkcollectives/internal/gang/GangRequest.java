package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import java.io.Serializable;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;

/**
 * The size and the settings that the user has asked a gang to have.
 *
 * @param ranks 0 if the user has not said
 * @param mesh whether the ranks were given as the shape of a mesh, so that errors name that call
 */
public record GangRequest(int ranks, boolean mesh, Settings options) implements Serializable {
  public static final GangRequest DEFAULT = new GangRequest(0, false, Settings.DEFAULTS);

  public GangRequest withRanks(int count) {
    return new GangRequest(GangSpec.checkRanks(count), false, options);
  }

  public GangRequest withMesh(int count) {
    return new GangRequest(GangSpec.checkRanks(count), true, options);
  }

  public GangRequest withOption(String name, String value) {
    return new GangRequest(ranks, mesh, options.with(name, value));
  }

  /** Refuses now what no later query could run: a bad setting, or more ranks than slots can be. */
  public void check(SparkSession session) {
    SparkContext context = session.sparkContext();
    var unused = TraceFolder.of(settings(session), context);
    SparkSupervisor supervisor = SparkSupervisor.of(context);
    supervisor.slots(supervisor.scheduler().defaultProfile()).check(this);
  }

  /** The session's current settings, overridden by the call's options. */
  public Settings settings(SparkSession session) {
    return SessionSettings.of(session).overriddenBy(options);
  }

  /** For work that needs no gang: the serializable stand-in for a rank that its tasks get. */
  public Rank alone(String label, SparkSession session) {
    check(session); // Starts the supervisor, which ends the job when a task refuses its data.
    return new LoneTask(label, settings(session));
  }

  /** Whether the call asks for a timeline, which only a gang has. */
  public boolean isTraced() {
    return options.get(CoreSettings.TRACE).isPresent();
  }

  /** The size as a query plan shows it. */
  public String describe() {
    return "ranks=" + (ranks == 0 ? "auto" : ranks);
  }
}
