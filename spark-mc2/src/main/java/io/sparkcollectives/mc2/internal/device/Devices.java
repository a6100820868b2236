package io.sparkcollectives.mc2.internal.device;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.calls.GroupCommunicator;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.settings.Settings;

/** Chooses a rank's device. */
public final class Devices {
  private Devices() {}

  public static Device open(Communicator comm, ElementType type) {
    RankContext rank = GroupCommunicator.contextOf(comm);
    Settings settings = rank.settings();
    int cores = rank.cores();
    String wanted = settings.get(Settings.DEVICE);
    require(
        wanted.equals("auto") || wanted.equals("cpu"),
        "Setting 'device' is '%s', but this release computes on CPUs only; expected auto or cpu.",
        wanted);
    boolean natives = settings.get(Settings.MATMUL).equals("native");
    if (type == ElementType.FLOAT64) {
      return natives && Natives.hasOpenBlas() ? new OpenBlas(cores) : new Netlib(type);
    }
    return natives && Natives.hasOneDnn() ? new OneDnn(type, cores) : new Netlib(type);
  }
}
