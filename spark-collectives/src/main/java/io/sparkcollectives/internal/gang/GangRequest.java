package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.spark.ScalaInterop;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;
import scala.Option;
import scala.Tuple2;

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

  /** Fails early on what no later query could run: a bad setting, or too many ranks. */
  public void check(SparkSession session) {
    SparkContext context = session.sparkContext();
    Settings settings = settings(session);
    var unused = TraceFolder.of(settings, context);
    SparkSupervisor supervisor = SparkSupervisor.of(context);
    supervisor.slots(supervisor.scheduler().defaultProfile()).check(this, settings);
  }

  /** The session's current settings, overridden by the call's options. */
  public Settings settings(SparkSession session) {
    return sparkSettings(session).overriddenBy(options);
  }

  /** Gives a serializable {@link Rank} for the ordinary tasks of work that needs no gang. */
  public Rank alone(String label, SparkSession session) {
    check(session); // Starts the supervisor, which ends the job when a task refuses its data.
    return new SingleTaskRank(label, settings(session));
  }

  /** Whether the call asks for a timeline, which only a gang has. */
  public boolean isTraced() {
    return options.get(CoreSettings.TRACE).isPresent();
  }

  /** The size as a query plan shows it. */
  public String describe() {
    return "ranks=" + (ranks == 0 ? "auto" : ranks);
  }

  /** Our settings in a session's configuration. */
  static Settings sparkSettings(SparkSession session) {
    return parse(ScalaInterop.list(session.conf().getAll()));
  }

  /** Our settings in the active session if it belongs to the context, and else in the context. */
  static Settings sparkSettings(SparkContext context) {
    Option<SparkSession> active = SparkSession.getActiveSession();
    Option<SparkSession> session = active.isEmpty() ? SparkSession.getDefaultSession() : active;
    return session.isDefined() && session.get().sparkContext().equals(context)
        ? sparkSettings(session.get())
        : applicationSettings(context);
  }

  /** Our settings as the application was started with them. */
  static Settings applicationSettings(SparkContext context) {
    return parse(List.of(context.getConf().getAll()));
  }

  private static Settings parse(List<Tuple2<String, String>> configuration) {
    Settings settings = Settings.DEFAULTS;
    for (Tuple2<String, String> entry : configuration) {
      if (entry._1().startsWith(Settings.PREFIX)) {
        settings = settings.with(entry._1(), entry._2());
      }
    }
    return settings;
  }
}
