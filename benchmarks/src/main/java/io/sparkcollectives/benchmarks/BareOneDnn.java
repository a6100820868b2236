package io.sparkcollectives.benchmarks;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Device;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.bytedeco.dnnl.IntMemoryMap;
import org.bytedeco.dnnl.engine;
import org.bytedeco.dnnl.global.dnnl;
import org.bytedeco.dnnl.matmul;
import org.bytedeco.dnnl.memory;
import org.bytedeco.dnnl.reorder;
import org.bytedeco.dnnl.stream;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.PointerScope;

/**
 * oneDNN at its best: one call for each group, with the weights reordered and all operands in a
 * device's memory, which has huge pages. It has as many threads as the last operator on the calling
 * thread.
 */
final class BareOneDnn implements AutoCloseable {
  /** Owns the objects that the constructor makes. */
  private final PointerScope scope = new PointerScope();

  private final engine cpu = new engine(engine.kind.cpu, 0);
  private final stream queue = new stream(cpu);
  private final List<IntMemoryMap> groups = new ArrayList<>();
  private final Device device;
  private final matmul product;

  /** x has the shape (groups, rows, K), and the weights (groups, K, N). Takes over the device. */
  BareOneDnn(Device device, Tensor x, Tensor weights) {
    this.device = device;
    int[] shape = weights.shape();
    int rows = x.shape()[1];
    ElementType type = x.elementType();
    Function<memory.format_tag, matmul.primitive_desc> withWeights =
        tag ->
            new matmul.primitive_desc(
                cpu,
                layout(type, rows, shape[1], memory.format_tag.ab),
                layout(type, shape[1], shape[2], tag),
                layout(ElementType.FLOAT32, rows, shape[2], memory.format_tag.ab));
    matmul.primitive_desc plan = withWeights.apply(memory.format_tag.any);
    // The AVX2 kernel is faster on panels of 32 columns than on those that it asks for.
    if (rows > 1 && plan.impl_info_str().getString().equals("brg_matmul:avx2")) {
      plan = withWeights.apply(memory.format_tag.BA16a32b);
    }
    product = new matmul(plan);
    for (int g = 0; g < shape[0]; g++) {
      memory plain =
          filled(layout(type, shape[1], shape[2], memory.format_tag.ab), weights.slice(g, g + 1));
      memory weight = allocate(plan.weights_desc());
      new reorder(plain, weight).execute(queue, plain, weight);
      queue._wait();
      groups.add(
          new IntMemoryMap()
              .put(dnnl.DNNL_ARG_SRC, filled(plan.src_desc(), x.slice(g, g + 1)))
              .put(dnnl.DNNL_ARG_WEIGHTS, weight)
              .put(dnnl.DNNL_ARG_DST, allocate(plan.dst_desc())));
    }
    // An open scope would also take what the operator makes on this thread.
    scope.extend().close();
  }

  private static memory.desc layout(
      ElementType type, int rows, int columns, memory.format_tag tag) {
    var elements = type == ElementType.BFLOAT16 ? memory.data_type.bf16 : memory.data_type.f32;
    return new memory.desc(new long[] {rows, columns}, elements, tag);
  }

  private memory allocate(memory.desc layout) {
    Span bytes = device.allocate(ElementType.INT8, (int) layout.get_size()).span();
    return new memory(layout, cpu, new Pointer(bytes.buffer()));
  }

  private memory filled(memory.desc layout, Tensor values) {
    memory filled = allocate(layout);
    new BytePointer(filled.get_data_handle()).put(Span.of(values).toBytes());
    return filled;
  }

  void run() {
    groups.forEach(arguments -> product.execute(queue, arguments));
    queue._wait();
  }

  @Override
  public void close() {
    scope.deallocate();
    device.close();
  }
}
