package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Multiplies sparse rows, by summing the weight's rows at their entries. In a gang only the entries
 * travel, each to the rank that holds its row of the weight.
 */
public final class SparseMultiplier {
  /** A sparse vector, its group, and the row of the batch that gets its result. */
  public record SparseRow(int row, int group, int[] indices, double[] values) {}

  private final Sharding sharding;
  private final int rank;
  private final int[] ownGroups;
  private final List<Affine> bands;
  private final ElementType accumulator;

  /** {@code bands} has the rank's bands of its groups, on the heap. */
  public SparseMultiplier(Sharding sharding, int rank, List<Affine> bands, ElementType type) {
    this.sharding = sharding;
    this.rank = rank;
    this.ownGroups = sharding.groupsOf(rank);
    this.bands = bands;
    this.accumulator = Device.accumulatorOf(type);
  }

  private void product(int group, int[] indices, double[] values, Span y) {
    Affine band = bands.get(Arrays.binarySearch(ownGroups, group));
    Tensor bias = band.bias();
    if (bias != null && sharding.teams().isFirstOfTeam(rank)) {
      Span.of(bias).copyTo(y);
    } else {
      SpanMath.clear(y);
    }
    int first = sharding.inputs(rank, group).from();
    Span weight = Span.of(band.weight());
    for (int i = 0; i < indices.length; i++) {
      Span row = weight.slice((indices[i] - first) * y.count(), y.count());
      SpanMath.addScaled(row.type() == accumulator ? row : row.copyAs(accumulator), values[i], y);
    }
  }

  /** With a gang, a collective call. A rank answers one peer at a time, which bounds its memory. */
  public void multiply(@Nullable Communicator comm, List<SparseRow> rows, PackedRows y) {
    if (comm == null) {
      rows.forEach(row -> product(row.group(), row.indices(), row.values(), y.row(row.row())));
      return;
    }
    List<List<SparseRow>> byHolder =
        Stream.<List<SparseRow>>generate(ArrayList::new).limit(comm.size()).toList();
    int firstExpert = sharding.firstExpert(rank);
    for (SparseRow row : rows) {
      SpanMath.clear(y.row(row.row()));
      IntRange holders = sharding.teams().holders(firstExpert + row.group());
      for (int holder = holders.from(); holder < holders.to(); holder++) {
        SparseRow part = within(row, sharding.inputs(holder, row.group()));
        if (part.indices().length > 0 || holder == holders.from()) {
          byHolder.get(holder).add(part);
        }
      }
    }
    List<Tensor> requests = byHolder.stream().map(SparseMultiplier::encode).toList();
    int[] lengths =
        comm.allToAll(Tensor.of(requests.stream().mapToInt(Tensors::rows).toArray())).toIntArray();
    for (int step = 0; step < comm.size(); step++) {
      int holder = (rank + step) % comm.size();
      int requester = (rank - step + comm.size()) % comm.size();
      Tensor request =
          sendAndReceive(comm, requests.get(holder), holder, lengths[requester], requester);
      int length =
          byHolder.get(holder).stream().mapToInt(row -> sharding.outputs(row.group())).sum();
      Span products =
          Span.of(sendAndReceive(comm, answer(request.toDoubleArray()), requester, length, holder));
      int at = 0;
      for (SparseRow row : byHolder.get(holder)) {
        Span result = y.row(row.row());
        SpanMath.addScaled(products.slice(at, result.count()), 1, result);
        at += result.count();
      }
    }
  }

  private static SparseRow within(SparseRow row, IntRange band) {
    int[] places =
        IntStream.range(0, row.indices().length)
            .filter(i -> band.contains(row.indices()[i]))
            .toArray();
    return new SparseRow(
        row.row(),
        row.group(),
        IntStream.of(places).map(i -> row.indices()[i]).toArray(),
        IntStream.of(places).mapToDouble(i -> row.values()[i]).toArray());
  }

  /** Encodes each row as its group, its number of entries, their indices, and their values. */
  private static Tensor encode(List<SparseRow> rows) {
    DoubleStream.Builder all = DoubleStream.builder();
    for (SparseRow row : rows) {
      all.add(row.group()).add(row.indices().length);
      IntStream.of(row.indices()).forEach(all::add);
      DoubleStream.of(row.values()).forEach(all::add);
    }
    return Tensor.of(all.build().toArray());
  }

  private Tensor answer(double[] request) {
    PackedRows products = new PackedRows(accumulator, Integer.MAX_VALUE - 8);
    for (int at = 0, count; at < request.length; at += 2 + 2 * count) {
      int group = (int) request[at];
      count = (int) request[at + 1];
      int values = at + 2 + count;
      product(
          group,
          Arrays.stream(request, at + 2, values).mapToInt(index -> (int) index).toArray(),
          Arrays.copyOfRange(request, values, values + count),
          products.add(sharding.outputs(group)));
    }
    return products.all().asTensor();
  }

  private static Tensor sendAndReceive(
      Communicator comm, Tensor leaving, int to, int length, int from) {
    if (to == comm.rank()) {
      return leaving;
    }
    Tensor arriving = Tensor.zeros(leaving.elementType(), length);
    List<Transfer> transfers =
        Stream.of(Transfer.send(leaving, to), Transfer.receive(arriving, from))
            .filter(each -> each.tensor().size() > 0)
            .toList();
    if (!transfers.isEmpty()) {
      comm.batchSendRecv(transfers);
    }
    return arriving;
  }
}
