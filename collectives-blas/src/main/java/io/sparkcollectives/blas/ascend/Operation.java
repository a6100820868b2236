package io.sparkcollectives.blas.ascend;

import static io.sparkcollectives.internal.util.Checks.require;

import com.sun.jna.Pointer;
import com.sun.jna.ptr.PointerByReference;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One call on the device, with the memory and the descriptors that live only as long as it does.
 */
final class Operation implements AutoCloseable {
  private static final int FORMAT_ND = 2;

  private final AscendStream stream;
  private final Deque<Pointer> temporary = new ArrayDeque<>();
  private final List<Runnable> downloads = new ArrayList<>();

  Operation(AscendStream stream) {
    this.stream = stream;
  }

  private Pointer keep(Pointer resource) {
    temporary.push(resource);
    return resource;
  }

  /** Device memory with a copy of the tensor. */
  Pointer upload(Tensor values) {
    Pointer memory = keep(stream.allocate(Span.of(values).bytes()));
    stream.put(Span.of(values), values.elementType(), memory);
    return memory;
  }

  /** Device memory that is copied into the tensor when the call has ended. */
  Pointer roomFor(Tensor result) {
    Pointer memory = keep(stream.allocate(Span.of(result).bytes()));
    downloads.add(() -> stream.get(memory, result.elementType(), Span.of(result)));
    return memory;
  }

  Pointer input(Tensor values) {
    return tensor(upload(values), values.elementType(), values.shape());
  }

  @Nullable Pointer output(@Nullable Tensor result) {
    return result == null ? null : tensor(roomFor(result), result.elementType(), result.shape());
  }

  /** Room for a result that nobody wants. */
  Pointer unused(ElementType type, int rows, int columns) {
    return tensor(keep(stream.allocate((long) rows * columns * type.bytes())), type, rows, columns);
  }

  /** Describes row-major device memory. */
  Pointer tensor(Pointer memory, ElementType type, int... shape) {
    long[] dimensions = IntStream.of(shape).asLongStream().toArray();
    long[] strides = new long[shape.length];
    long stride = 1;
    for (int axis = shape.length - 1; axis >= 0; stride *= shape[axis--]) {
      require(
          shape[axis] < Integer.MAX_VALUE - 32,
          "A tensor has shape %s; Ascend expects every dimension below 2^31 - 1 after alignment to 32 bytes.",
          Arrays.toString(shape));
      strides[axis] = stride;
    }
    long count = shape.length;
    return keep(
        stream.owning(
            stream.create(
                "aclCreateTensor",
                dimensions,
                count,
                code(type),
                strides,
                0L,
                FORMAT_ND,
                dimensions.clone(),
                count,
                memory),
            "aclDestroyTensor"));
  }

  private static int code(ElementType type) {
    return switch (type) {
      case FLOAT32 -> 0;
      case FLOAT16 -> 1;
      case BFLOAT16 -> 27;
      default -> throw new IllegalStateException("No operator takes " + type);
    };
  }

  /** Destroying a list destroys its tensors. */
  Pointer list(Stream<Pointer> tensors) {
    Pointer[] all = tensors.toArray(Pointer[]::new);
    Pointer list =
        stream.create(
            "aclCreateTensorList",
            Stream.of(all).mapToLong(Pointer::nativeValue).toArray(),
            (long) all.length);
    Stream.of(all).forEach(stream::disown);
    return keep(stream.owning(list, "aclDestroyTensorList"));
  }

  /** Both calls of an aclnn operator. Fills the outputs. */
  void run(String name, @Nullable Object... arguments) {
    long[] bytes = {0};
    PointerByReference executor = new PointerByReference();
    Object[] all = Arrays.copyOf(arguments, arguments.length + 2);
    all[arguments.length] = bytes;
    all[arguments.length + 1] = executor;
    stream.call(name + "GetWorkspaceSize", all);
    launch(
        name,
        bytes[0] == 0 ? null : keep(stream.allocate(bytes[0])),
        bytes[0],
        executor.getValue());
  }

  /** A function that takes the stream last. Fills the outputs. */
  void launch(String name, @Nullable Object... arguments) {
    stream.runOnStream(name, arguments);
    downloads.forEach(Runnable::run);
  }

  @Override
  public void close() {
    temporary.forEach(stream::release);
  }
}
