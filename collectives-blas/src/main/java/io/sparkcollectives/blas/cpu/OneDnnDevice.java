package io.sparkcollectives.blas.cpu;

import static java.util.Objects.requireNonNull;

import com.sun.jna.Function;
import com.sun.jna.NativeLibrary;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Device;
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

/** Multiplies float32, bfloat16 and float16 on oneDNN. Each weight is reordered only once. */
final class OneDnnDevice implements Device {
  /** A worker needs one primitive for each shape of weight and number of rows. */
  private static final int MAX_CACHED_PRIMITIVES = 512;

  private static @Nullable Function setThreads;

  private final NativeMemory buffers = new NativeMemory();
  private final Set<PackedWeight> weights = ConcurrentHashMap.newKeySet();
  private final Deque<Worker> idleWorkers = new ConcurrentLinkedDeque<>();
  private final engine cpu = new engine(engine.kind.cpu, 0);

  private final ElementType type;
  private final ElementType inputType;
  private final int cores;

  /** Loads the library, and gives a device with which to try it. */
  static Device load() {
    Loader.load(dnnl.class);
    setThreads = NativeLibrary.getInstance("libgomp.so.1").getFunction("omp_set_num_threads");
    return new OneDnnDevice(ElementType.FLOAT32, 1);
  }

  OneDnnDevice(ElementType type, int cores) {
    this.type = type;
    this.cores = cores;
    this.inputType =
        type == ElementType.FLOAT32 || hasInstructionsFor(type) ? type : ElementType.FLOAT32;
  }

  /**
   * Without 16-bit instructions oneDNN refuses, or offers a plain loop or an emulation on AVX-512.
   * Both are far slower than widening. The weights are widened too: oneDNN 3.11 accepts packed
   * 16-bit weights with a float32 x, but gives wrong products for a long K.
   */
  @SuppressWarnings("try")
  private boolean hasInstructionsFor(ElementType half) {
    try (PointerScope scope = scope()) {
      var plan = describe(half, 64, 64, 64, anyLayout(half, 64, 64));
      String kernel = plan.impl_info_str().getString();
      return !kernel.contains("ref") && !kernel.startsWith("gemm:jit");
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
    PackedWeight product = new PackedWeight(weight, rows);
    weights.add(product);
    return product;
  }

  /** Avoids the constructor without arguments, which an older JavaCPP on the class path lacks. */
  @SuppressWarnings("unchecked")
  private static PointerScope scope() {
    return new PointerScope((Class<? extends Pointer>[]) new Class<?>[0]);
  }

  /** OpenMP has a separate limit for each calling thread, so every call sets it. */
  private void limitThreads() {
    requireNonNull(setThreads).invokeVoid(new Object[] {cores});
  }

  private matmul.primitive_desc describe(
      ElementType input, int rows, int k, int n, memory.desc weight) {
    // The library's own scratch space would tie a primitive to the thread that has made it.
    primitive_attr attributes = new primitive_attr();
    attributes.set_scratchpad_mode(dnnl.scratchpad_mode.user);
    memory.desc y = rowMajor(ElementType.FLOAT32, rows, n);
    return new matmul.primitive_desc(cpu, rowMajor(input, rows, k), weight, y, attributes, false);
  }

  /**
   * oneDNN's choice, except on AVX2. That kernel has too few registers for the panels of 64 columns
   * that it asks for, and would read each of them in several strided passes.
   */
  private memory.desc packedLayout(int rows, int k, int n) {
    var plan = describe(inputType, rows, k, n, anyLayout(inputType, k, n));
    if (n > 32 && plan.impl_info_str().getString().equals("brg_matmul:avx2")) {
      return new memory.desc(new long[] {k, n}, dataType(inputType), memory.format_tag.BA16a32b);
    }
    return plan.weights_desc();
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
    List.copyOf(weights).forEach(PackedWeight::close);
    idleWorkers.forEach(Worker::close);
    buffers.close();
    cpu.close();
  }

  /** The key of a primitive. Weights with equal k, n and typicalRows have the same layout. */
  private record PrimitiveKey(int k, int n, int typicalRows, int rows) {}

  /** oneDNN's matmul for one shape, with the handles through which it gets its operands. */
  private record Primitive(
      matmul product, memory x, memory y, memory scratch, long scratchBytes, IntMemoryMap args) {
    void close() {
      Stream.of(args, x, y, scratch, product).forEach(Pointer::close);
    }
  }

  /** A stream, scratch memory and an LRU cache of primitives. One thread at a time uses it. */
  @SuppressWarnings("try") // A scope frees the temporary objects of its block.
  private final class Worker {
    private final stream queue = new stream(cpu);
    private final Map<PrimitiveKey, Primitive> primitives = new LinkedHashMap<>(16, 0.75f, true);
    private NativeMemory.AlignedBuffer scratch = buffers.allocate(ElementType.INT8, 0);

    void run(PackedWeight weight, Buffer x, int rows, Buffer y, int yOffset) {
      Primitive primitive =
          primitives.computeIfAbsent(
              new PrimitiveKey(weight.k, weight.n, weight.typicalRows, rows),
              shape -> create(shape, weight.values));
      if (primitives.size() > MAX_CACHED_PRIMITIVES) {
        requireNonNull(primitives.remove(primitives.keySet().iterator().next())).close();
      }
      if (primitive.scratchBytes() > scratch.count) {
        scratch.close();
        scratch = buffers.allocate(ElementType.INT8, primitive.scratchBytes());
      }
      if (primitive.scratchBytes() > 0) {
        primitive.scratch().set_data_handle(scratch.at(0));
      }
      primitive.x().set_data_handle(NativeMemory.address(x, 0));
      primitive.y().set_data_handle(NativeMemory.address(y, yOffset));
      primitive.args().put(dnnl.DNNL_ARG_WEIGHTS, weight.values);
      primitive.product().execute(queue, primitive.args());
      queue._wait();
    }

    private Primitive create(PrimitiveKey shape, memory weight) {
      try (PointerScope scope = scope()) {
        var plan = describe(inputType, shape.rows(), shape.k(), shape.n(), weight.get_desc());
        matmul product = new matmul(plan);
        memory x = new memory(plan.src_desc(), cpu, new Pointer());
        memory y = new memory(plan.dst_desc(), cpu, new Pointer());
        memory space = new memory(plan.scratchpad_desc(), cpu, new Pointer());
        IntMemoryMap args = new IntMemoryMap();
        args.put(dnnl.DNNL_ARG_SRC, x).put(dnnl.DNNL_ARG_DST, y);
        args.put(dnnl.DNNL_ARG_SCRATCHPAD, space);
        Stream.of(product, x, y, space, args).forEach(Pointer::retainReference);
        return new Primitive(product, x, y, space, plan.scratchpad_desc().get_size(), args);
      }
    }

    void close() {
      primitives.values().forEach(Primitive::close);
      queue.close();
    }
  }

  /** A weight in the layout that its kernel reads fastest. */
  @SuppressWarnings("try")
  private final class PackedWeight implements MatMul {
    private final int k;
    private final int n;
    private final int typicalRows;
    private final NativeMemory.AlignedBuffer packed;
    private final memory values;

    PackedWeight(Tensor given, int rows) {
      k = given.shape()[0];
      n = given.shape()[1];
      typicalRows = rows;
      try (NativeMemory.AlignedBuffer plain = buffers.copyOf(Span.of(given), inputType);
          PointerScope scope = scope()) {
        memory source = new memory(rowMajor(inputType, k, n), cpu, plain.at(0));
        memory.desc layout = packedLayout(rows, k, n);
        packed = buffers.allocate(ElementType.INT8, layout.get_size());
        values = new memory(layout, cpu, packed.at(0));
        stream queue = new stream(cpu);
        new reorder(source, values).execute(queue, source, values);
        queue._wait();
        values.retainReference();
      }
    }

    @Override
    public void run(Buffer x, int rows, Buffer y, int yOffset) {
      limitThreads();
      Worker worker = Objects.requireNonNullElseGet(idleWorkers.pollFirst(), Worker::new);
      try {
        worker.run(this, x, rows, y, yOffset);
      } finally {
        idleWorkers.addFirst(worker);
      }
    }

    @Override
    public void close() {
      weights.remove(this);
      values.close();
      packed.close();
    }
  }
}
