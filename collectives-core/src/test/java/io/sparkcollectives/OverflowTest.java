package io.sparkcollectives;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.local.LocalGroup;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Means and scalar sums whose terms overflow their type, beside exact decimals. */
class OverflowTest {
  private static final int LENGTH = 23;

  /** Values near both ends of the type's range, with so few digits that no sum is rounded. */
  private static Tensor values(ElementType type, int rank) {
    Random random = new Random(rank);
    if (type.isInteger()) {
      long most = -1L >>> (Long.SIZE + 1 - Byte.SIZE * type.bytes());
      return Tensor.of(
              IntStream.range(0, LENGTH)
                  .mapToLong(
                      i ->
                          (most - random.nextInt(3)) ^ (i % 3 == 0 || (i + rank) % 3 == 1 ? -1 : 0))
                  .toArray())
          .to(type);
    }
    double large =
        type == ElementType.FLOAT16 ? 0x1p12 : type == ElementType.FLOAT64 ? 0x1p1020 : 0x1p124;
    return Tensor.of(random.ints(LENGTH, 8, 16).mapToDouble(digits -> digits * large).toArray())
        .to(type);
  }

  private static Tensor mean(ElementType type, int ranks) {
    BigDecimal count = BigDecimal.valueOf(ranks);
    Stream<BigDecimal> sums =
        IntStream.range(0, LENGTH)
            .mapToObj(
                i ->
                    IntStream.range(0, ranks)
                        .mapToObj(rank -> values(type, rank))
                        .map(
                            own ->
                                type.isInteger()
                                    ? new BigDecimal(own.toLongArray()[i])
                                    : new BigDecimal(own.toDoubleArray()[i]))
                        .reduce(BigDecimal.ZERO, BigDecimal::add));
    return (type.isInteger()
            ? Tensor.of(
                sums.mapToLong(sum -> sum.divide(count, 0, RoundingMode.DOWN).longValueExact())
                    .toArray())
            : Tensor.of(
                sums.mapToDouble(sum -> sum.divide(count, 0, RoundingMode.HALF_EVEN).doubleValue())
                    .toArray()))
        .to(type);
  }

  @ParameterizedTest
  @EnumSource(ElementType.class)
  void aMeanThatFitsIsRightInEveryCall(ElementType type) {
    for (int ranks : new int[] {1, 2, 3, 5}) {
      Tensor expected = mean(type, ranks);
      LocalGroup.of(ranks)
          .forEach(
              comm -> {
                Tensor mine = values(type, comm.rank());
                assertThat(
                        comm.allGatherV(comm.reduceScatter(mine, ReduceOp.AVG)).stream()
                            .flatMapToDouble(part -> Arrays.stream(part.toDoubleArray()))
                            .toArray())
                    .isEqualTo(expected.toDoubleArray());
                assertThat(
                        comm.allReduceSparse(
                                SparseTensor.of(LENGTH, IntStream.range(0, LENGTH).toArray(), mine),
                                ReduceOp.AVG)
                            .toDense())
                    .isEqualTo(expected);
                comm.reduce(mine, ReduceOp.AVG, 0);
                assertThat(mine).isEqualTo(comm.rank() == 0 ? expected : values(type, comm.rank()));
                Tensor scanned = values(type, comm.rank());
                comm.scan(scanned, ReduceOp.AVG);
                assertThat(scanned).isEqualTo(mean(type, comm.rank() + 1));
                for (int repeat = 0; repeat < 2; repeat++) {
                  Tensor allocated = AllocatedTensors.copyOf(comm, values(type, comm.rank()));
                  comm.allReduce(allocated, ReduceOp.AVG);
                  assertThat(allocated).isEqualTo(expected);
                }
              });
    }
  }

  @Test
  void aSumOfLongsIsExactOrThrowsOnEveryRank() {
    LocalGroup.of(3)
        .forEach(
            comm -> {
              assertThat(comm.sum(comm.rank() < 2 ? Long.MAX_VALUE : Long.MIN_VALUE))
                  .isEqualTo(Long.MAX_VALUE - 1);
              assertThat(comm.sum(-5L)).isEqualTo(-15);
              assertThatThrownBy(() -> comm.sum(1L << 62)).isInstanceOf(ArithmeticException.class);
              assertThatThrownBy(comm.async().sum(Long.MIN_VALUE)::join)
                  .hasCauseInstanceOf(ArithmeticException.class);
            });
  }
}
