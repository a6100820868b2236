package io.sparkcollectives.blas.ascend;

import static java.util.Objects.requireNonNull;

import com.sun.jna.Pointer;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Fusion;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.blas.OperatorSpec.FusedActivation;
import io.sparkcollectives.blas.accelerator.DeviceThread;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One of CANN's fused operators, with its weights on the device. */
final class CannFusion implements Fusion {
  private static final String SUM = "sum";
  private static final long COMM_TURN = 0;
  private static final long STREAM_MODE = 1;
  private static final long ONE_TENSOR_FOR_EACH_GROUP = 0;
  private static final long GATHER_X = 0;

  /** A weight or bias that stays on the device. */
  private record Resident(Pointer memory, ElementType type, int[] shape) {
    Pointer describe(CannCall call) {
      return call.tensor(memory, type, shape);
    }
  }

  private final DeviceThread<AscendStream> deviceThread;
  private final OperatorSpec.OperatorKind kind;
  private final String function;
  private final String engine;
  private final long shardType;
  private final FusedActivation activation;

  /** The names of the HCCL communicators, in the order of {@link OperatorSpec#groups}. */
  private final List<String> groups;

  private final List<Long> sizes;
  private final List<Resident> weights = new ArrayList<>();
  private final List<Resident> biases = new ArrayList<>();

  /** A collective call. A mesh's experts are stacked into one tensor, and other layers are not. */
  CannFusion(HcclGroups hccl, OperatorSpec operator, ElementType type) {
    this.deviceThread = hccl.deviceThread;
    this.kind = operator.kind();
    this.function = FusionLimits.function(kind);
    this.engine = function + " on " + deviceThread.call(AscendStream::chip);
    this.shardType = operator.shardType();
    this.activation = operator.activation();
    this.groups = operator.groups().stream().map(hccl::nameForFusing).toList();
    this.sizes = operator.groups().stream().map(group -> (long) group.size()).toList();
    boolean stacked = groups.size() == 2;
    List<List<Affine>> parts =
        stacked ? List.of(operator.layers()) : operator.layers().stream().map(List::of).toList();
    ElementType biasType = type == ElementType.BFLOAT16 ? ElementType.FLOAT32 : type;
    for (List<Affine> part : parts) {
      weights.add(upload(part.stream().map(Affine::weight).toList(), type, stacked));
      if (operator.isBiased()) {
        biases.add(upload(biasesOf(part, biasType), biasType, stacked));
      }
    }
  }

  /** The layers' biases, with zeros for missing ones. On a mesh they may be narrower than N. */
  private static List<Tensor> biasesOf(List<Affine> part, ElementType type) {
    var given = part.stream().map(Affine::bias).filter(Objects::nonNull).findAny();
    int width = given.map(Tensors::rows).orElse(part.get(0).n());
    return part.stream()
        .map(layer -> Objects.requireNonNullElseGet(layer.bias(), () -> Tensor.zeros(type, width)))
        .toList();
  }

  /** Uploads one tensor, or if {@code stacked} several of one shape along a new first axis. */
  private Resident upload(List<Tensor> tensors, ElementType type, boolean stacked) {
    IntStream batch = stacked ? IntStream.of(tensors.size()) : IntStream.empty();
    int[] shape = IntStream.concat(batch, IntStream.of(tensors.get(0).shape())).toArray();
    return new Resident(deviceThread.call(stream -> stream.upload(tensors, type)), type, shape);
  }

  @Override
  public String engine() {
    return engine;
  }

  /** Frees the weights without waiting, because the stream may be stuck. */
  void freeWeights() {
    var all = Stream.concat(weights.stream(), biases.stream()).map(Resident::memory).toList();
    var unused = deviceThread.enqueue(stream -> all.forEach(stream::release));
  }

  /** Skips empty inputs. CANN refuses them, and they need no work. */
  @Override
  public void run(List<Tensor> xs, List<? extends @Nullable Tensor> outputs) {
    int[] nonEmpty = IntStream.range(0, xs.size()).filter(g -> xs.get(g).size() > 0).toArray();
    if (nonEmpty.length == 0) {
      return;
    }
    if (kind == OperatorSpec.OperatorKind.GROUPED_MATMUL_ALL_REDUCE) {
      CannCall.on(deviceThread, call -> runGroups(call, nonEmpty, xs, outputs));
    } else {
      CannCall.on(deviceThread, call -> runSingle(call, xs.get(0), outputs));
    }
  }

  private void runGroups(
      CannCall call, int[] nonEmpty, List<Tensor> xs, List<? extends @Nullable Tensor> ys) {
    Function<IntFunction<Pointer>, Pointer> list =
        each -> call.list(IntStream.of(nonEmpty).mapToObj(each));
    call.run(
        function,
        list.apply(g -> call.input(xs.get(g))),
        list.apply(g -> weights.get(g).describe(call)),
        biases.isEmpty() ? null : list.apply(g -> biases.get(g).describe(call)),
        null,
        ONE_TENSOR_FOR_EACH_GROUP,
        groups.get(0),
        SUM,
        COMM_TURN,
        STREAM_MODE,
        list.apply(g -> requireNonNull(call.output(ys.get(g)))));
  }

  private void runSingle(CannCall call, Tensor given, List<? extends @Nullable Tensor> outputs) {
    Pointer x = call.input(given);
    Pointer weight = weights.get(0).describe(call);
    Pointer bias = biases.isEmpty() ? null : biases.get(0).describe(call);
    Tensor result = requireNonNull(outputs.get(0));
    Pointer y = call.output(result);
    String group = groups.get(0);
    switch (kind) {
      case ALL_GATHER_MATMUL -> {
        Pointer gathered =
            call.discardedOutput(given.elementType(), Tensors.rows(result), Tensors.rowSize(given));
        call.run(function, x, weight, bias, group, GATHER_X, COMM_TURN, STREAM_MODE, y, gathered);
      }
      case BATCH_MATMUL_REDUCE_SCATTER_ALL_TO_ALL -> runOnMesh(call, x, weight, bias, y);
      case ALL_TO_ALL_ALL_GATHER_BATCH_MATMUL -> {
        // Without an activation CANN has no output for the values before it, which then equal y.
        Tensor beforeActivation = outputs.get(2);
        boolean linear = activation == FusedActivation.NONE;
        Pointer gathered = call.output(outputs.get(1));
        Pointer before = call.output(linear ? null : beforeActivation);
        runOnMesh(call, x, weight, bias, code(activation), y, gathered, before);
        if (linear && beforeActivation != null) {
          Span.of(result).copyTo(Span.of(beforeActivation));
        }
      }
      default -> call.run(function, x, weight, bias, group, SUM, COMM_TURN, STREAM_MODE, y);
    }
  }

  /** Both mesh operators take the operands, then the mesh, and then arguments of their own. */
  private void runOnMesh(
      CannCall call, Pointer x, Pointer weight, @Nullable Pointer bias, @Nullable Object... rest) {
    Object[] mesh = {groups.get(0), groups.get(1), sizes.get(0), sizes.get(1), shardType};
    Object[] operands = {x, weight, bias};
    call.run(function, Stream.of(operands, mesh, rest).flatMap(Arrays::stream).toArray());
  }

  private static long code(FusedActivation activation) {
    return switch (activation) {
      case NONE -> 0;
      case GELU -> 1;
      case SILU -> 2;
      case RELU -> 3;
      case FAST_GELU -> 4;
    };
  }
}
