package io.sparkcollectives.blas.ascend;

import static java.util.Objects.requireNonNull;

import com.sun.jna.Pointer;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.DeviceThread;
import io.sparkcollectives.blas.Fusion;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.blas.OperatorSpec.Activation;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One of CANN's fused operators, with its weights on the device. */
final class VendorOperator implements Fusion {
  private static final String SUM = "sum";
  private static final long COMM_TURN = 0;
  private static final long STREAM_MODE = 1;
  private static final long ONE_TENSOR_FOR_EACH_GROUP = 0;
  private static final long GATHER_X = 0;

  /** Operands that stay on the device. */
  private record Resident(Pointer memory, ElementType type, int[] shape) {
    Pointer describe(Operation call) {
      return call.tensor(memory, type, shape);
    }
  }

  private final DeviceThread<AscendStream> deviceThread;
  private final OperatorSpec.Kind kind;
  private final String function;
  private final String engine;
  private final long shardType;
  private final Activation activation;
  private final List<String> groups;
  private final List<Long> sizes;
  private final List<Resident> weights = new ArrayList<>();
  private final List<Resident> biases = new ArrayList<>();

  /** A collective call. */
  VendorOperator(HcclGroups hccl, OperatorSpec operator, ElementType type) {
    this.deviceThread = hccl.deviceThread;
    this.kind = operator.kind();
    this.function = Limits.function(kind);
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

  /**
   * Zeros stand in for those that are missing. On a mesh a bias may be narrower than its weight.
   */
  private static List<Tensor> biasesOf(List<Affine> part, ElementType type) {
    int width =
        part.stream()
            .map(Affine::bias)
            .filter(Objects::nonNull)
            .findAny()
            .map(Tensors::rows)
            .orElse(part.get(0).n());
    return part.stream()
        .map(layer -> Objects.requireNonNullElseGet(layer.bias(), () -> Tensor.zeros(type, width)))
        .toList();
  }

  /** Tensors of one shape, end to end; along a new first axis if {@code stacked}. */
  private Resident upload(List<Tensor> tensors, ElementType type, boolean stacked) {
    long each = tensors.get(0).size() * type.bytes();
    int[] shape =
        IntStream.concat(
                stacked ? IntStream.of(tensors.size()) : IntStream.empty(),
                IntStream.of(tensors.get(0).shape()))
            .toArray();
    return deviceThread.call(
        stream -> {
          Pointer memory = stream.allocate(each * tensors.size());
          for (int i = 0; i < tensors.size(); i++) {
            stream.put(Span.of(tensors.get(i)), type, memory.share(i * each));
          }
          return new Resident(memory, type, shape);
        });
  }

  @Override
  public String engine() {
    return engine;
  }

  /** Does not wait, as the stream may be stuck. */
  void freeWeights() {
    var unused =
        deviceThread.enqueue(
            stream ->
                Stream.concat(weights.stream(), biases.stream())
                    .forEach(each -> stream.release(each.memory())));
  }

  /** CANN refuses empty tensors, and there is nothing to compute for them. */
  @Override
  public void run(List<Tensor> xs, List<? extends @Nullable Tensor> outputs) {
    int[] filled = IntStream.range(0, xs.size()).filter(g -> xs.get(g).size() > 0).toArray();
    if (filled.length > 0) {
      deviceThread.run(
          stream -> {
            try (Operation call = new Operation(stream)) {
              if (kind == OperatorSpec.Kind.GROUPED_MATMUL_ALL_REDUCE) {
                runGroups(call, filled, xs, outputs);
              } else {
                runSingle(call, xs.get(0), outputs);
              }
            }
          });
    }
  }

  private void runGroups(
      Operation call, int[] filled, List<Tensor> xs, List<? extends @Nullable Tensor> ys) {
    Function<IntFunction<Pointer>, Pointer> list =
        each -> call.list(IntStream.of(filled).mapToObj(each));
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

  private void runSingle(Operation call, Tensor given, List<? extends @Nullable Tensor> outputs) {
    Pointer x = call.input(given);
    Pointer weight = weights.get(0).describe(call);
    Pointer bias = biases.isEmpty() ? null : biases.get(0).describe(call);
    Tensor result = requireNonNull(outputs.get(0));
    Pointer y = call.output(result);
    switch (kind) {
      case ALL_GATHER_MATMUL ->
          call.run(
              function,
              x,
              weight,
              bias,
              groups.get(0),
              GATHER_X,
              COMM_TURN,
              STREAM_MODE,
              y,
              call.unused(given.elementType(), Tensors.rows(result), Tensors.rowSize(given)));
      case BATCH_MATMUL_REDUCE_SCATTER_ALL_TO_ALL ->
          call.run(
              function,
              x,
              weight,
              bias,
              groups.get(0),
              groups.get(1),
              sizes.get(0),
              sizes.get(1),
              shardType,
              y);
      case ALL_TO_ALL_ALL_GATHER_BATCH_MATMUL -> {
        // CANN gives the value before the activation only where there is an activation.
        Tensor before = outputs.get(2);
        boolean plain = activation == Activation.NONE;
        call.run(
            function,
            x,
            weight,
            bias,
            groups.get(0),
            groups.get(1),
            sizes.get(0),
            sizes.get(1),
            shardType,
            code(activation),
            y,
            call.output(outputs.get(1)),
            call.output(plain ? null : before));
        if (plain && before != null) {
          Span.of(result).copyTo(Span.of(before));
        }
      }
      default -> call.run(function, x, weight, bias, groups.get(0), SUM, COMM_TURN, STREAM_MODE, y);
    }
  }

  private static long code(Activation activation) {
    return switch (activation) {
      case NONE -> 0;
      case GELU -> 1;
      case SILU -> 2;
      case RELU -> 3;
      case FAST_GELU -> 4;
    };
  }
}
