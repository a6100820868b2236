package io.sparkcollectives.blas.accelerator;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.Rank;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.IntFunction;

/** Opens the accelerator that a rank was assigned as a resource, such as "gpu". */
public final class AssignedDevice {
  /** In the message of a failure, this stands between the rank's name and the reason. */
  public static final String UNUSABLE = " cannot use its ";

  private AssignedDevice() {}

  /** Calls {@code open} with the device's index. Any failure is an IllegalArgumentException. */
  public static <D> D open(Rank rank, String resource, IntFunction<D> open) {
    try {
      String address = rank.resource(resource).orElse(null);
      if (address == null) {
        throw Checks.badArgument(
            "its task has no resource '%1$s'; expected spark.task.resource.%1$s.amount and spark.executor.resource.%1$s.amount to be set.",
            resource);
      }
      require(
          address.matches("\\d{1,9}"),
          "its address is '%s'; expected the device's index.",
          address);
      return open.apply(Integer.parseInt(address));
    } catch (IllegalArgumentException | DeviceException | LinkageError e) {
      throw new IllegalArgumentException(
          rank + UNUSABLE + "'" + resource + "' device: " + e.getMessage(), e);
    }
  }

  /** A collective call. If any rank fails, all call {@code close} on what they opened and throw. */
  public static <D> D openOnAllRanks(
      Communicator comm, String resource, IntFunction<D> open, Consumer<D> close) {
    Rank rank = Rank.of(comm);
    D device = null;
    String problem = "";
    try {
      device = open(rank, resource, open);
    } catch (IllegalArgumentException e) {
      problem = String.valueOf(e.getMessage());
    }
    try {
      Rank.gatherTexts(comm, problem).forEach(each -> require(each.isEmpty(), "%s", each));
      return requireNonNull(device);
    } catch (RuntimeException e) {
      Optional.ofNullable(device).ifPresent(close);
      throw e;
    }
  }
}
