package io.sparkcollectives.blas.ascend;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Accelerator;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.DeviceException;
import io.sparkcollectives.blas.Fusion;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.spi.Agreement;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Multiplies with aclnnMatmul in our tile loop, or hands CANN a whole operator. */
public final class AscendDevice extends Accelerator<AscendStream> {
  private static final Logger LOG = LoggerFactory.getLogger(AscendDevice.class);

  private final Communicator comm;
  private final List<VendorOperator> fused = new ArrayList<>();
  private String unfused = "";

  private AscendDevice(Communicator comm, Rank rank, ElementType type, int address) {
    super(rank, type, 1, () -> new AscendStream(rank.settings(), address));
    this.comm = Rank.builtIn(comm);
  }

  public static Device open(Communicator comm, ElementType type, int address) {
    checkType(type);
    return new AscendDevice(comm, Rank.of(comm), type, address);
  }

  /** Without a gang there is nothing to fuse. */
  public static Device openAlone(Rank task, ElementType type, int address) {
    checkType(type);
    return new Accelerator<>(task, type, 1, () -> new AscendStream(task.settings(), address));
  }

  private static void checkType(ElementType type) {
    require(
        type != ElementType.FLOAT64,
        "the operator is FLOAT64; Ascend devices multiply FLOAT16, BFLOAT16 or FLOAT32.");
  }

  @Override
  public String engine() {
    return super.engine() + unfused;
  }

  @Override
  public Optional<Fusion> fuse(OperatorSpec operator) {
    String function = Limits.function(operator.kind());
    long machines =
        Agreement.texts(comm, String.valueOf(Rank.machine(comm))).stream().distinct().count();
    boolean sameRanks = HcclGroups.hasFusedOnlyOn(comm);
    List<String> obstacles =
        new ArrayList<>(
            Agreement.texts(
                comm, owner.call(stream -> obstacle(stream, operator, machines, sameRanks))));
    HcclGroups.obstacle(comm, owner).ifPresent(obstacles::add);
    String shapes =
        operator.layers().stream()
            .map(layer -> layer.k() + "x" + layer.n())
            .collect(Collectors.joining(" "));
    if (!Agreement.holds(comm, shapes)) {
      obstacles.add("it needs weights of one shape on all ranks");
    }
    obstacles.removeIf(String::isEmpty);
    if (!obstacles.isEmpty()) {
      unfused = " (not " + function + ": " + obstacles.get(0) + ")";
      LOG.info("The operator uses {}", engine());
      return Optional.empty();
    }
    Rank rank = Rank.of(comm);
    VendorOperator made =
        rank.orFailGang(
            () ->
                new VendorOperator(
                    HcclGroups.of(rank, owner.call(AscendStream::address)), operator, type));
    fused.add(made);
    return Optional.of(made);
  }

  @Override
  public void close() {
    fused.forEach(VendorOperator::freeWeights);
    super.close();
  }

  /** Empty if this rank could run it. */
  private String obstacle(
      AscendStream stream, OperatorSpec operator, long machines, boolean sameRanks) {
    Optional<String> limit = Limits.broken(operator, type, stream.chip(), machines);
    if (limit.isPresent()) {
      return limit.get();
    } else if (stream.chip().isA2() && !sameRanks) {
      return "on A2 chips it needs the same ranks as the first fused operator";
    } else if (Environment.get(Environment.HOME).isEmpty()) {
      return "it needs spark.executorEnv." + Environment.HOME;
    }
    String function = Limits.function(operator.kind());
    try {
      stream.loadHccl();
    } catch (DeviceException e) {
      return String.valueOf(e.getMessage());
    }
    return stream.has(function) && stream.has(function + "GetWorkspaceSize")
        ? ""
        : "this CANN lacks it";
  }
}
