package io.sparkcollectives.internal.calls;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.SparseTensor;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.engine.CallKind;
import io.sparkcollectives.internal.engine.CallPlan;
import io.sparkcollectives.internal.engine.MemoryAccess;
import io.sparkcollectives.internal.memory.Arithmetic;
import io.sparkcollectives.internal.memory.MeanEncoding;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/**
 * Split and allgather, as in SparCML (Renggli and others, 2019). Each rank owns one range of the
 * vector, is sent the non-zeros in it, reduces them in rank order and shares the result. A range
 * travels as indices and values, or as all its values where that takes fewer bytes.
 */
final class SparseAllReduce {
  private final CallPlanner planner;
  private final SparseTensor data;
  private final ReduceOp op;
  private final Arithmetic arithmetic;
  private final ElementType type;
  private final BlockLayout ranges;

  /** Entries with their indices in the whole vector; {@code values} may hold zeros. */
  private record SparseEntries(int[] indices, Span values) {}

  private record Packed(Tensor indices, Tensor values) {}

  SparseAllReduce(CallPlanner given, SparseTensor data, ReduceOp op) {
    require(
        Checks.present(op, "op").reducer().isEmpty(),
        "allReduceSparse cannot use the reducer '%s': it needs a built-in one, for which zeros stay zero.",
        op);
    require(
        given.algorithm() == Algorithm.AUTO,
        "allReduceSparse cannot use %s: it has one algorithm. Only AUTO serves.",
        given.algorithm());
    this.planner = given.labelled(CallKind.ALL_REDUCE_SPARSE);
    this.data = Checks.present(data, "data");
    this.op = op;
    this.type = data.values().elementType();
    this.arithmetic = Arithmetic.of(op, type);
    this.ranges = BlockLayout.even(data.length(), given.size());
  }

  CallPlan<SparseTensor> plan() {
    return planner
        .agree(planner.call(CallKind.ALL_REDUCE_SPARSE).values(type, data.length()).reducing(op))
        .then(agreed -> sendToOwners())
        .then(arrived -> share(pack(reduce(arrived), planner.rank())))
        .map(all -> join(all.stream().map(SparseAllReduce::withoutZeros).toList()))
        .on(MemoryAccess.reading(data.values()));
  }

  private CallPlan<List<SparseEntries>> sendToOwners() {
    SparseEntries mine = new SparseEntries(data.indices(), Span.of(data.values()));
    List<Packed> leaving =
        IntStream.range(0, planner.size())
            .mapToObj(owner -> pack(within(mine, owner), owner))
            .toList();
    AllToAlls exchanges = new AllToAlls(planner);
    CallPlan<List<Tensor>> indices =
        exchanges.allToAllV(leaving.stream().map(Packed::indices).toList());
    CallPlan<List<Tensor>> values =
        exchanges.allToAllV(leaving.stream().map(Packed::values).toList());
    return indices.then(at -> values.map(arrived -> unpack(at, arrived, sender -> planner.rank())));
  }

  private CallPlan<List<SparseEntries>> share(Packed reduced) {
    CallPlan<List<Tensor>> indices = new Gathers(planner).allGatherV(reduced.indices());
    CallPlan<List<Tensor>> values = new Gathers(planner).allGatherV(reduced.values());
    return indices.then(at -> values.map(arrived -> unpack(at, arrived, sender -> sender)));
  }

  private SparseEntries within(SparseEntries entries, int range) {
    int from = firstAtLeast(entries.indices(), ranges.start(range));
    int to = firstAtLeast(entries.indices(), ranges.end(range));
    return new SparseEntries(
        Arrays.copyOfRange(entries.indices(), from, to), entries.values().slice(from, to - from));
  }

  private static int firstAtLeast(int[] sorted, int value) {
    int found = Arrays.binarySearch(sorted, value);
    return found < 0 ? ~found : found;
  }

  private Packed pack(SparseEntries given, int range) {
    SparseEntries entries = withoutZeros(given);
    long sparseBytes = (long) entries.indices().length * (Integer.BYTES + type.bytes());
    return sparseBytes <= (long) ranges.count(range) * type.bytes()
        ? new Packed(Tensor.of(entries.indices()), entries.values().asTensor())
        : new Packed(Tensor.of(new int[0]), spread(entries, allOf(range)).asTensor());
  }

  /** A part that has values but no indices is a whole range in dense form. */
  private List<SparseEntries> unpack(
      List<Tensor> indices, List<Tensor> values, IntUnaryOperator rangeOfSender) {
    List<SparseEntries> all = new ArrayList<>();
    for (int sender = 0; sender < indices.size(); sender++) {
      boolean dense = indices.get(sender).size() != values.get(sender).size();
      int[] at = dense ? allOf(rangeOfSender.applyAsInt(sender)) : indices.get(sender).toIntArray();
      all.add(new SparseEntries(at, Span.of(values.get(sender))));
    }
    return all;
  }

  private int[] allOf(int range) {
    return IntStream.range(ranges.start(range), ranges.end(range)).toArray();
  }

  /** Reduces over the union of the indices, so that a missing entry counts as a zero. */
  private SparseEntries reduce(List<SparseEntries> parts) {
    int[] union =
        parts.stream().map(SparseEntries::indices).reduce(new int[0], SparseAllReduce::union);
    MeanEncoding encoding = MeanEncoding.of(op, type, parts.size());
    Span result = spread(parts.get(0), union);
    Span total = encoded(encoding, result);
    for (SparseEntries part : parts.subList(1, parts.size())) {
      arithmetic.combine(total, encoded(encoding, spread(part, union)), total);
    }
    encoding.decode(total, parts.size(), result);
    return new SparseEntries(union, result);
  }

  private static Span encoded(MeanEncoding encoding, Span values) {
    Span encoded = Span.of(encoding.inPlace(values.asTensor()));
    encoding.encode(values, encoded);
    return encoded;
  }

  private static int[] union(int[] a, int[] b) {
    IntStream.Builder merged = IntStream.builder();
    for (int i = 0, j = 0; i < a.length || j < b.length; ) {
      int next =
          Math.min(
              i < a.length ? a[i] : Integer.MAX_VALUE, j < b.length ? b[j] : Integer.MAX_VALUE);
      merged.add(next);
      i += i < a.length && a[i] == next ? 1 : 0;
      j += j < b.length && b[j] == next ? 1 : 0;
    }
    return merged.build().toArray();
  }

  /** Expands the entries to one value for each of {@code indices}, with zeros in the gaps. */
  private Span spread(SparseEntries entries, int[] indices) {
    Span values = Span.allocate(type, indices.length);
    for (int i = 0, at = 0; i < entries.indices().length; at++) {
      if (indices[at] == entries.indices()[i]) {
        entries.values().copyTo(i++, values, at, 1);
      }
    }
    return values;
  }

  private static SparseEntries withoutZeros(SparseEntries entries) {
    double[] values = entries.values().asTensor().toDoubleArray();
    int[] kept = IntStream.range(0, values.length).filter(i -> values[i] != 0).toArray();
    Span compact = Span.allocate(entries.values().type(), kept.length);
    for (int i = 0; i < kept.length; i++) {
      entries.values().copyTo(kept[i], compact, i, 1);
    }
    return new SparseEntries(Arrays.stream(kept).map(i -> entries.indices()[i]).toArray(), compact);
  }

  private SparseTensor join(List<SparseEntries> parts) {
    int[] indices = parts.stream().flatMapToInt(part -> Arrays.stream(part.indices())).toArray();
    List<Tensor> values = parts.stream().map(part -> part.values().asTensor()).toList();
    return SparseTensor.of(data.length(), indices, Tensors.join(type, values));
  }
}
