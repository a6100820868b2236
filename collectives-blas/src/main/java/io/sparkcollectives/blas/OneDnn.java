package io.sparkcollectives.blas;

import static java.util.Objects.requireNonNull;

import com.sun.jna.Function;
import com.sun.jna.NativeLibrary;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import java.nio.Buffer;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.stream.Stream;
import org.bytedeco.dnnl.IntMemoryMap;
import org.bytedeco.dnnl.engine;
import org.bytedeco.dnnl.global.dnnl;
import org.bytedeco.dnnl.matmul;
import org.bytedeco.dnnl.memory;
import org.bytedeco.dnnl.primitive_attr;
import org.bytedeco.dnnl.reorder;
import org.bytedeco.dnnl.stream;
import org.bytedeco.javacpp.Loader;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.PointerScope;
import org.jspecify.annotations.Nullable;

/**
 * float32, bfloat16 and float16 on oneDNN, with each weight reordered once into its best layout.
 */
public final class OneDnn implements Device {
  /** One for each shape of weight and number of rows. */
  private static final int PRIMITIVES_KEPT = 512;

  private static @Nullable Function setThreads;

  private final NativeMemory buffers = new NativeMemory();
  private final Set<Prepared> prepared = ConcurrentHashMap.newKeySet();
  private final Deque<Lane> idleLanes = new ConcurrentLinkedDeque<>();
  private final engine cpu = new engine(engine.kind.cpu, 0);

  private final ElementType type;
  private final ElementType inputType;
  private final int cores;

  public static void load() {
    Loader.load(dnnl.class);
    setThreads = NativeLibrary.getInstance("libgomp.so.1").getFunction("omp_set_num_threads");
  }

  public OneDnn(ElementType type, int cores) {
    this.type = type;
    this.cores = cores;
    this.inputType =
        type == ElementType.FLOAT32 || hasInstructionsFor(type) ? type : ElementType.FLOAT32;
  }

  /**
   * Without them oneDNN either refuses, or offers a reference loop that is far slower than
   * widening.
   */
  @SuppressWarnings("try")
  private boolean hasInstructionsFor(ElementType half) {
    try (PointerScope scope = scope()) {
      return !describe(half, 64, 64, 64, anyLayout(half, 64, 64))
          .impl_info_str()
          .getString()
          .contains("ref");
    } catch (RuntimeException refused) {
      return false;
    }
  }

  @Override
  public String engine() {
    return "oneDNN" + (inputType == type ? "" : " (" + type + " widened to FLOAT32)");
  }

  @Override
  public ElementType inputType() {
    return inputType;
  }

  @Override
  public Buffer allocate(ElementType elements, int count) {
    return buffers.zeros(elements, count);
  }

  @Override
  public MatMul prepare(Tensor weight, int rows) {
    limitThreads();
    Prepared product = new Prepared(weight, rows);
    prepared.add(product);
    return product;
  }

  /** Not by the constructor without arguments, which an older JavaCPP on the class path lacks. */
  @SuppressWarnings("unchecked")
  private static PointerScope scope() {
    return new PointerScope((Class<? extends Pointer>[]) new Class<?>[0]);
  }

  /** OpenMP keeps the limit for each calling thread. */
  private void limitThreads() {
    requireNonNull(setThreads).invokeVoid(new Object[] {cores});
  }

  private matmul.primitive_desc describe(
      ElementType input, int rows, int k, int n, memory.desc weight) {
    // The library's own scratch space would tie a primitive to the thread that has made it.
    primitive_attr attributes = new primitive_attr();
    attributes.set_scratchpad_mode(dnnl.scratchpad_mode.user);
    return new matmul.primitive_desc(
        cpu,
        rowMajor(input, rows, k),
        weight,
        rowMajor(ElementType.FLOAT32, rows, n),
        attributes,
        false);
  }

  private static memory.desc rowMajor(ElementType type, long rows, long columns) {
    return new memory.desc(new long[] {rows, columns}, dataType(type), memory.format_tag.ab);
  }

  private static memory.desc anyLayout(ElementType type, long rows, long columns) {
    return new memory.desc(new long[] {rows, columns}, dataType(type), memory.format_tag.any);
  }

  private static memory.data_type dataType(ElementType type) {
    return switch (type) {
      case FLOAT16 -> memory.data_type.f16;
      case BFLOAT16 -> memory.data_type.bf16;
      default -> memory.data_type.f32;
    };
  }

  @Override
  public void close() {
    List.copyOf(prepared).forEach(Prepared::close);
    idleLanes.forEach(Lane::close);
    buffers.close();
    cpu.close();
  }

  /** Weights that were prepared for one shape have one layout. */
  private record Shape(int k, int n, int typicalRows, int rows) {}

  /** A matmul for one shape, and the handles through which it is given its operands. */
  private record Primitive(
      matmul product,
      memory x,
      memory y,
      memory scratch,
      long scratchBytes,
      IntMemoryMap arguments) {
    void close() {
      Stream.of(arguments, x, y, scratch, product).forEach(Pointer::close);
    }
  }

  /** What one thread needs while it multiplies. */
  @SuppressWarnings("try") // A scope frees the temporary objects of its block.
  private final class Lane {
    private final stream queue = new stream(cpu);
    private final Map<Shape, Primitive> primitives = new LinkedHashMap<>(16, 0.75f, true);
    private NativeMemory.Block scratch = buffers.allocate(ElementType.INT8, 0);
    private long scratchBytes;

    void run(Prepared weight, Buffer x, int rows, Buffer y, int yOffset) {
      Primitive primitive =
          primitives.computeIfAbsent(
              new Shape(weight.k, weight.n, weight.typicalRows, rows),
              shape -> create(shape, weight.values));
      if (primitives.size() > PRIMITIVES_KEPT) {
        requireNonNull(primitives.remove(primitives.keySet().iterator().next())).close();
      }
      if (primitive.scratchBytes() > scratchBytes) {
        scratch.close();
        scratchBytes = primitive.scratchBytes();
        scratch = buffers.allocate(ElementType.INT8, scratchBytes);
      }
      if (primitive.scratchBytes() > 0) {
        primitive.scratch().set_data_handle(scratch.at(0));
      }
      primitive.x().set_data_handle(NativeMemory.address(x, 0));
      primitive.y().set_data_handle(NativeMemory.address(y, yOffset));
      primitive
          .product()
          .execute(queue, primitive.arguments().put(dnnl.DNNL_ARG_WEIGHTS, weight.values));
      queue._wait();
    }

    private Primitive create(Shape shape, memory weight) {
      try (PointerScope scope = scope()) {
        matmul.primitive_desc described =
            describe(inputType, shape.rows(), shape.k(), shape.n(), weight.get_desc());
        matmul product = new matmul(described);
        memory x = new memory(rowMajor(inputType, shape.rows(), shape.k()), cpu, new Pointer());
        memory y =
            new memory(rowMajor(ElementType.FLOAT32, shape.rows(), shape.n()), cpu, new Pointer());
        memory space = new memory(described.scratchpad_desc(), cpu, new Pointer());
        IntMemoryMap arguments = new IntMemoryMap();
        arguments
            .put(dnnl.DNNL_ARG_SRC, x)
            .put(dnnl.DNNL_ARG_DST, y)
            .put(dnnl.DNNL_ARG_SCRATCHPAD, space);
        Stream.of(product, x, y, space, arguments).forEach(Pointer::retainReference);
        return new Primitive(
            product, x, y, space, described.scratchpad_desc().get_size(), arguments);
      }
    }

    void close() {
      primitives.values().forEach(Primitive::close);
      queue.close();
    }
  }

  @SuppressWarnings("try")
  private final class Prepared implements MatMul {
    private final int k;
    private final int n;
    private final int typicalRows;
    private final memory values;

    Prepared(Tensor given, int rows) {
      k = given.shape()[0];
      n = given.shape()[1];
      typicalRows = rows;
      try (NativeMemory.Block plain = buffers.copyOf(Span.of(given), inputType);
          PointerScope scope = scope()) {
        memory source = new memory(rowMajor(inputType, k, n), cpu, plain.at(0));
        values =
            new memory(
                describe(inputType, rows, k, n, anyLayout(inputType, k, n)).weights_desc(), cpu);
        stream queue = new stream(cpu);
        new reorder(source, values).execute(queue, source, values);
        queue._wait();
        values.retainReference();
      }
    }

    @Override
    public void run(Buffer x, int rows, Buffer y, int yOffset) {
      limitThreads();
      Lane lane = Objects.requireNonNullElseGet(idleLanes.pollFirst(), Lane::new);
      try {
        lane.run(this, x, rows, y, yOffset);
      } finally {
        idleLanes.addFirst(lane);
      }
    }

    @Override
    public void close() {
      prepared.remove(this);
      values.close();
    }
  }
}
