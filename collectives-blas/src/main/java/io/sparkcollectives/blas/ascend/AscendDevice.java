package io.sparkcollectives.blas.ascend;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.Fusion;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.blas.accelerator.Accelerator;
import io.sparkcollectives.blas.accelerator.DeviceException;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An Ascend NPU in a gang. It multiplies with aclnnMatmul, and can also fuse whole operators. */
public final class AscendDevice extends Accelerator<AscendStream> {
  private static final Logger LOG = LoggerFactory.getLogger(AscendDevice.class);

  private final Communicator comm;
  private final List<CannFusion> fusions = new ArrayList<>();

  /** Why the operator is not fused, as a suffix of {@link #engine}. */
  private String whyNotFused = "";

  public AscendDevice(Communicator comm, ElementType type, int address) {
    super(Rank.of(comm), type, 1, streams(Rank.of(comm), type, address));
    this.comm = Rank.builtIn(comm);
  }

  /** Opens the device for a task that is in no gang, and so has nothing to fuse. */
  public static Device openAlone(Rank task, ElementType type, int address) {
    return new Accelerator<>(task, type, 1, streams(task, type, address));
  }

  private static Supplier<AscendStream> streams(Rank rank, ElementType type, int address) {
    require(
        type != ElementType.FLOAT64,
        "the operator is FLOAT64; Ascend devices multiply FLOAT16, BFLOAT16 or FLOAT32.");
    return () -> new AscendStream(rank.settings(), address);
  }

  @Override
  public String engine() {
    return super.engine() + whyNotFused;
  }

  @Override
  public Optional<Fusion> fuse(OperatorSpec operator) {
    String function = FusionLimits.function(operator.kind());
    long machines =
        Rank.gatherTexts(comm, String.valueOf(Rank.machine(comm))).stream().distinct().count();
    boolean sameRanks = HcclGroups.hasFusedOnlyOn(comm);
    String own = owner.call(stream -> obstacle(stream, operator, machines, sameRanks));
    List<String> obstacles = new ArrayList<>(Rank.gatherTexts(comm, own));
    HcclGroups.obstacle(comm, owner).ifPresent(obstacles::add);
    var shapes = operator.layers().stream().map(layer -> layer.k() + "x" + layer.n()).toList();
    if (!Rank.allAgree(comm, shapes.toString())) {
      obstacles.add("it needs weights of one shape on all ranks");
    }
    obstacles.removeIf(String::isEmpty);
    if (!obstacles.isEmpty()) {
      whyNotFused = " (not " + function + ": " + obstacles.get(0) + ")";
      LOG.info("The operator uses {}", engine());
      return Optional.empty();
    }
    Rank rank = Rank.of(comm);
    HcclGroups hccl = rank.orFailGang(() -> HcclGroups.of(rank, owner.call(AscendStream::address)));
    CannFusion fusion = rank.orFailGang(() -> new CannFusion(hccl, operator, type));
    fusions.add(fusion);
    return Optional.of(fusion);
  }

  @Override
  public void close() {
    fusions.forEach(CannFusion::freeWeights);
    super.close();
  }

  /** Why this rank cannot run the fused operator, or "" if it can. */
  private String obstacle(
      AscendStream stream, OperatorSpec operator, long machines, boolean sameRanks) {
    Optional<String> limit = FusionLimits.firstExceeded(operator, type, stream.chip(), machines);
    if (limit.isPresent()) {
      return limit.get();
    } else if (stream.chip().isA2() && !sameRanks) {
      return "on A2 chips it needs the same ranks as the first fused operator";
    } else if (CannEnvironment.get(CannEnvironment.HOME).isEmpty()) {
      return "it needs spark.executorEnv." + CannEnvironment.HOME;
    }
    String function = FusionLimits.function(operator.kind());
    try {
      stream.loadHccl();
    } catch (DeviceException e) {
      return String.valueOf(e.getMessage());
    }
    boolean present = stream.has(function) && stream.has(function + "GetWorkspaceSize");
    return present ? "" : "this CANN lacks it";
  }
}
