package io.sparkcollectives.blas.ascend;

import static io.sparkcollectives.internal.util.Checks.require;

import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.accelerator.DeviceThread;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One call of CANN or HCCL. Closing it frees the memory and descriptors of its arguments. */
final class CannCall implements AutoCloseable {
  private static final int FORMAT_ND = 2;

  private final AscendStream stream;
  private final Deque<Pointer> temporaries = new ArrayDeque<>();
  private final List<Runnable> downloads = new ArrayList<>();

  CannCall(AscendStream stream) {
    this.stream = stream;
  }

  /** Runs {@code body} on the stream's thread, and waits for it. */
  static void on(DeviceThread<AscendStream> thread, Consumer<CannCall> body) {
    thread.run(
        stream -> {
          try (CannCall call = new CannCall(stream)) {
            body.accept(call);
          }
        });
  }

  private Pointer freeLater(Pointer resource) {
    temporaries.push(resource);
    return resource;
  }

  /** Gives device memory with a copy of the tensor. */
  Pointer upload(Tensor values) {
    return freeLater(stream.upload(List.of(values), values.elementType()));
  }

  /** Gives device memory that is copied into {@code result} when the call has ended. */
  Pointer downloadTo(Tensor result) {
    Pointer memory = freeLater(stream.allocate(Span.of(result).bytes()));
    downloads.add(() -> stream.download(memory, result.elementType(), Span.of(result)));
    return memory;
  }

  Pointer input(Tensor values) {
    return tensor(upload(values), values.elementType(), values.shape());
  }

  @Nullable Pointer output(@Nullable Tensor result) {
    return result == null ? null : tensor(downloadTo(result), result.elementType(), result.shape());
  }

  /** A tensor for an output that CANN requires and nobody reads. */
  Pointer discardedOutput(ElementType type, int rows, int columns) {
    Pointer memory = freeLater(stream.allocate((long) rows * columns * type.bytes()));
    return tensor(memory, type, rows, columns);
  }

  /** Creates the descriptor of a row-major tensor in device memory. */
  Pointer tensor(Pointer memory, ElementType type, int... shape) {
    long[] dims = IntStream.of(shape).asLongStream().toArray();
    long[] strides = new long[shape.length];
    long stride = 1;
    for (int axis = shape.length - 1; axis >= 0; stride *= shape[axis--]) {
      require(
          shape[axis] < Integer.MAX_VALUE - 32,
          "A tensor has shape %s; Ascend expects every dimension below 2^31 - 1 after alignment to 32 bytes.",
          Arrays.toString(shape));
      strides[axis] = stride;
    }
    long axes = shape.length;
    int code = aclDataType(type);
    Pointer tensor =
        stream.newDescriptor(
            "aclCreateTensor",
            dims,
            axes,
            code,
            strides,
            0L,
            FORMAT_ND,
            dims.clone(),
            axes,
            memory);
    return freeLater(stream.owning(tensor, "aclDestroyTensor"));
  }

  private static int aclDataType(ElementType type) {
    return switch (type) {
      case FLOAT32 -> 0;
      case FLOAT16 -> 1;
      case BFLOAT16 -> 27;
      default -> throw new IllegalStateException("No operator takes " + type);
    };
  }

  /** Creates a tensor list, which takes over the destruction of its tensors. */
  Pointer list(Stream<Pointer> tensors) {
    Pointer[] all = tensors.toArray(Pointer[]::new);
    long[] addresses = Stream.of(all).mapToLong(Pointer::nativeValue).toArray();
    Pointer list = stream.newDescriptor("aclCreateTensorList", addresses, (long) all.length);
    Stream.of(all).forEach(stream::disown);
    return freeLater(stream.owning(list, "aclDestroyTensorList"));
  }

  /** Runs an aclnn operator: asks for the size of its workspace, and then launches it. */
  void run(String name, @Nullable Object... arguments) {
    long[] bytes = {0};
    PointerByReference executor = new PointerByReference();
    Object[] all = Arrays.copyOf(arguments, arguments.length + 2);
    all[arguments.length] = bytes;
    all[arguments.length + 1] = executor;
    stream.call(name + "GetWorkspaceSize", all);
    Pointer workspace = bytes[0] == 0 ? null : freeLater(stream.allocate(bytes[0]));
    launch(name, workspace, bytes[0], executor.getValue());
  }

  /** Calls a function that takes the stream last, waits for it, and downloads its outputs. */
  void launch(String name, @Nullable Object... arguments) {
    stream.runOnStream(name, arguments);
    downloads.forEach(Runnable::run);
  }

  @Override
  public void close() {
    temporaries.forEach(stream::release);
  }
}
