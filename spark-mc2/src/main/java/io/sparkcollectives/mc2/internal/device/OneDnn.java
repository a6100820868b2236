package io.sparkcollectives.mc2.internal.device;

import static java.util.Objects.requireNonNull;

import com.sun.jna.Function;
import com.sun.jna.NativeLibrary;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.spi.Tensors;
import java.nio.Buffer;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.bytedeco.dnnl.IntMemoryMap;
import org.bytedeco.dnnl.engine;
import org.bytedeco.dnnl.global.dnnl;
import org.bytedeco.dnnl.matmul;
import org.bytedeco.dnnl.memory;
import org.bytedeco.dnnl.reorder;
import org.bytedeco.dnnl.stream;
import org.bytedeco.javacpp.Loader;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.PointerScope;
import org.jspecify.annotations.Nullable;

/**
 * float32, bfloat16 and float16 on oneDNN, with each weight reordered once into its best layout.
 */
final class OneDnn implements Device {
  /** A weight meets few row counts, full tiles and a last one, unless batches vary. */
  private static final int PRIMITIVES_KEPT = 8;

  private static @Nullable Function setThreads;

  private final NativeMemory buffers = new NativeMemory();
  private final Set<Prepared> prepared = new HashSet<>();
  private final engine cpu = new engine(engine.kind.cpu, 0);
  private final stream queue = new stream(cpu);
  private final ElementType type;
  private final ElementType inputType;
  private final int cores;

  static void load() {
    Loader.load(dnnl.class);
    setThreads = NativeLibrary.getInstance("libgomp.so.1").getFunction("omp_set_num_threads");
  }

  OneDnn(ElementType type, int cores) {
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
    return new matmul.primitive_desc(
        cpu, rowMajor(input, rows, k), weight, rowMajor(ElementType.FLOAT32, rows, n));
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
    buffers.close();
    queue.close();
    cpu.close();
  }

  /** A matmul for one row count, and the handles through which it is given x and y. */
  private record Primitive(matmul product, memory x, memory y, IntMemoryMap arguments) {
    void close() {
      Stream.of(arguments, x, y, product).forEach(Pointer::close);
    }
  }

  @SuppressWarnings("try") // A scope frees the temporary objects of its block.
  private final class Prepared implements MatMul {
    private final int k;
    private final int n;
    private final memory weight;
    private final Map<Integer, Primitive> primitives = new LinkedHashMap<>(16, 0.75f, true);

    Prepared(Tensor given, int rows) {
      k = given.shape()[0];
      n = given.shape()[1];
      try (NativeMemory.Block plain = buffers.copyOf(Tensors.span(given), inputType);
          PointerScope scope = scope()) {
        memory source = new memory(rowMajor(inputType, k, n), cpu, plain.at(0));
        weight =
            new memory(
                describe(inputType, rows, k, n, anyLayout(inputType, k, n)).weights_desc(), cpu);
        new reorder(source, weight).execute(queue, source, weight);
        queue._wait();
        weight.retainReference();
      }
    }

    @Override
    public void run(Buffer x, int rows, Buffer y, int yOffset) {
      limitThreads();
      Primitive primitive = primitives.computeIfAbsent(rows, this::create);
      if (primitives.size() > PRIMITIVES_KEPT) {
        requireNonNull(primitives.remove(primitives.keySet().iterator().next())).close();
      }
      primitive.x().set_data_handle(NativeMemory.address(x, 0));
      primitive.y().set_data_handle(NativeMemory.address(y, yOffset));
      primitive.product().execute(queue, primitive.arguments());
      queue._wait();
    }

    private Primitive create(int rows) {
      try (PointerScope scope = scope()) {
        matmul product = new matmul(describe(inputType, rows, k, n, weight.get_desc()));
        memory x = new memory(rowMajor(inputType, rows, k), cpu, new Pointer());
        memory y = new memory(rowMajor(ElementType.FLOAT32, rows, n), cpu, new Pointer());
        IntMemoryMap arguments = new IntMemoryMap();
        arguments
            .put(dnnl.DNNL_ARG_SRC, x)
            .put(dnnl.DNNL_ARG_WEIGHTS, weight)
            .put(dnnl.DNNL_ARG_DST, y);
        Stream.of(product, x, y, arguments).forEach(Pointer::retainReference);
        return new Primitive(product, x, y, arguments);
      }
    }

    @Override
    public void close() {
      prepared.remove(this);
      primitives.values().forEach(Primitive::close);
      weight.close();
    }
  }
}
