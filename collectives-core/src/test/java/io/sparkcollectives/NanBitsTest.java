package io.sparkcollectives;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.local.LocalGroup;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Whichever NaNs meet in a reduction, the result has the bits of Java's own. */
class NanBitsTest {
  /** A length beyond one scratch array, with a tail that no vector fills. */
  private static final int LENGTH = 2100 + 3;

  @ParameterizedTest
  @CsvSource({
    "FLOAT64, 0x7FF8000000000000, 0x3FF0000000000000",
    "FLOAT32, 0x7FC00000, 0x3F800000",
    "FLOAT16, 0x7E00, 0x3C00",
    "BFLOAT16, 0x7FC0, 0x3F80"
  })
  void onEveryRank(ElementType type, long nan, long one) {
    long sign = 1L << (8 * type.bytes() - 1);
    for (int ranks : new int[] {2, 3}) {
      LocalGroup.forEach(
          ranks,
          comm -> {
            long[] choices = {nan | sign, nan | 1, nan, one};
            // Every pair of choices meets, and the last rank always has a NaN.
            int last = comm.rank() == ranks - 1 ? 3 : 4;
            long[] mine = IntStream.range(0, LENGTH).mapToLong(i -> choices[i % last]).toArray();
            for (ReduceOp op :
                List.of(ReduceOp.SUM, ReduceOp.PROD, ReduceOp.MIN, ReduceOp.MAX, ReduceOp.AVG)) {
              for (Algorithm algorithm :
                  List.of(
                      Algorithm.ALL_GATHER,
                      Algorithm.RECURSIVE_DOUBLING,
                      Algorithm.RECURSIVE_HALVING,
                      Algorithm.CIRCULANT,
                      Algorithm.RING)) {
                Tensor data = fromBits(type, mine);
                comm.using(algorithm).allReduce(data, op);
                assertThat(bits(data)).as("%s by %s", op, algorithm).containsOnly(nan);
              }
              assertThat(bits(comm.reduceScatter(fromBits(type, mine), op))).containsOnly(nan);
              SparseTensor sparse =
                  SparseTensor.of(
                      LENGTH, IntStream.range(0, LENGTH).toArray(), fromBits(type, mine));
              assertThat(bits(comm.allReduceSparse(sparse, op).values())).containsOnly(nan);
              Tensor scanned = comm.async().scan(fromBits(type, mine), op).join();
              Tensor reduced = comm.async().reduce(fromBits(type, mine), op, ranks - 1).join();
              if (comm.rank() == ranks - 1) {
                assertThat(bits(scanned)).containsOnly(nan);
                assertThat(bits(reduced)).containsOnly(nan);
              }
            }
          });
    }
  }

  @ParameterizedTest
  @CsvSource({"FLOAT64", "FLOAT32", "FLOAT16", "BFLOAT16"})
  void andTheValuesBesideThemKeepTheirBits(ElementType type) {
    double inf = Double.POSITIVE_INFINITY;
    double[][] inputs = {{inf, -0.0, -inf, 1.5, 0, inf}, {-inf, -0.0, -2, 2, -1, 0}};
    LocalGroup.forEach(
        2,
        comm -> {
          Tensor sum = Tensor.of(inputs[comm.rank()]).to(type);
          Tensor product = sum.to(type);
          comm.allReduce(sum, ReduceOp.SUM);
          comm.allReduce(product, ReduceOp.PROD);
          assertThat(bits(sum)).isEqualTo(bitsOf(type, Double.NaN, -0.0, -inf, 3.5, -1, inf));
          assertThat(bits(product)).isEqualTo(bitsOf(type, -inf, 0, inf, 3, -0.0, Double.NaN));
        });
  }

  private static long[] bitsOf(ElementType type, double... values) {
    return bits(Tensor.of(values).to(type));
  }

  private static Tensor fromBits(ElementType type, long[] bits) {
    Tensor tensor = Tensor.zeros(type, bits.length);
    for (int i = 0; i < bits.length; i++) {
      switch (type) {
        case FLOAT64 -> tensor.asDoubleBuffer().put(i, Double.longBitsToDouble(bits[i]));
        case FLOAT32 -> tensor.asFloatBuffer().put(i, Float.intBitsToFloat((int) bits[i]));
        default -> tensor.asShortBuffer().put(i, (short) bits[i]);
      }
    }
    return tensor;
  }

  private static long[] bits(Tensor tensor) {
    return LongStream.range(0, tensor.size())
        .map(
            i ->
                switch (tensor.elementType()) {
                  case FLOAT64 -> Double.doubleToRawLongBits(tensor.asDoubleBuffer().get((int) i));
                  case FLOAT32 -> Float.floatToRawIntBits(tensor.asFloatBuffer().get((int) i));
                  default -> tensor.asShortBuffer().get((int) i);
                })
        .toArray();
  }
}
