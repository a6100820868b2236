package io.sparkcollectives.cluster;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * The operators on RDDs, on two ranks. Rank r's x holds the ids 2i + r, and its weight is r + 1.
 */
enum ChaosShards {
  GROUPED,
  ALL_REDUCE,
  REDUCE_SCATTER,
  ALL_GATHER,
  BATCHED,
  MIRROR,
  TO_EXPERTS,
  FROM_EXPERTS;

  private static final int OWN = ChaosInput.ROWS / 2;
  private static final int HALF = OWN / 2;

  JavaRDD<Tensor> transform(Dataset<Row> rows) {
    JavaRDD<Tensor> x =
        rows.javaRDD()
            .map(row -> row.getLong(0))
            .keyBy(id -> id)
            .partitionBy(new HashPartitioner(2))
            .keys()
            .glom()
            .map(ids -> Tensor.of(ids.stream().mapToDouble(id -> id).sorted().toArray(), OWN, 1));
    JavaRDD<Integer> ranks = Sparks.numbers(rows.sparkSession(), 2, 2);
    JavaRDD<Tensor> matrix = ranks.map(rank -> Tensor.of(new double[] {rank + 1}, 1, 1));
    JavaRDD<Tensor> expert = matrix.map(weight -> weight.reshape(1, 1, 1));
    JavaRDD<int[]> counts = ranks.map(rank -> new int[] {HALF, HALF});
    return switch (this) {
      case GROUPED ->
          Mc2.groupedMatMul(matrix.map(each -> List.of(each)))
              .transform(x.map(each -> List.of(each)))
              .map(y -> y.get(0));
      case ALL_REDUCE -> Mc2.matMulAllReduce(matrix).transform(x);
      case REDUCE_SCATTER -> Mc2.matMulReduceScatter(matrix).transform(x);
      case ALL_GATHER -> Mc2.allGatherMatMul(matrix).transform(x);
      case BATCHED ->
          Mc2.batchMatMulReduceScatterAllToAll(expert)
              .mesh(2, 1)
              .transform(x.map(each -> each.reshape(1, OWN, 1)));
      case MIRROR ->
          Mc2.allToAllAllGatherBatchMatMul(expert)
              .mesh(2, 1)
              .transform(x.map(each -> each.reshape(2, HALF, 1)));
      case TO_EXPERTS -> Mc2.allToAllVGroupedMatMul(expert).transform(x, counts);
      case FROM_EXPERTS -> Mc2.groupedMatMulAllToAllV(expert).transform(x, counts);
    };
  }

  double[] expected(int rank) {
    return IntStream.range(0, this == REDUCE_SCATTER ? HALF : this == ALL_GATHER ? 2 * OWN : OWN)
        .mapToDouble(
            i ->
                switch (this) {
                  case GROUPED, ALL_REDUCE -> x(0, i) + 2 * x(1, i);
                  case REDUCE_SCATTER -> x(0, rank * HALF + i) + 2 * x(1, rank * HALF + i);
                  case ALL_GATHER -> (rank + 1) * x(i / OWN, i % OWN);
                  case BATCHED, FROM_EXPERTS ->
                      (i / HALF + 1) * x(i / HALF, rank * HALF + i % HALF);
                  case MIRROR, TO_EXPERTS -> (rank + 1) * x(i / HALF, rank * HALF + i % HALF);
                })
        .toArray();
  }

  private static int x(int rank, int row) {
    return 2 * row + rank;
  }
}
