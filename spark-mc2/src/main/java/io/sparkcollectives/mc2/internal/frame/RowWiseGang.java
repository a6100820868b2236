package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.spi.Iterators;
import io.sparkcollectives.spi.spark.Gang;
import io.sparkcollectives.spi.spark.GangFunction;
import io.sparkcollectives.spi.spark.GangRequest;
import io.sparkcollectives.spi.spark.PlanOperator;
import io.sparkcollectives.spi.spark.RowChunks;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * One query's gang for an operator that adds a column.
 *
 * @param chunks the input's rows, already on their ranks
 */
record RowWiseGang(Gang gang, PlanOperator.Input input, RDD<byte[]> chunks, StructField column) {
  /** An operator's part. */
  interface Launcher {
    JavaRDD<byte[]> launch(RowWiseGang query);
  }

  static RowWiseGang of(
      String label, GangRequest request, PlanOperator.Input input, StructField column) {
    StructType schema = input.schema();
    RDD<byte[]> chunks = input.rows().mapPartitions(rows -> RowChunks.pack(rows, schema)).rdd();
    Gang gang = request.gang(label, input.session(), chunks);
    return new RowWiseGang(gang, input, gang.inOrder(chunks), column);
  }

  int fields() {
    return input.schema().size();
  }

  /**
   * The function gives each row followed by its result. Only the columns that the query reads pass
   * through the shuffle that ends the gang; the input vector would otherwise double it.
   */
  <T> JavaRDD<byte[]> launch(RDD<T> placed, GangFunction<T, InternalRow> function) {
    StructField[] all = input.schema().add(column).fields();
    int[] ordinals = IntStream.concat(IntStream.of(input.kept()), IntStream.of(fields())).toArray();
    StructType wanted =
        new StructType(IntStream.of(ordinals).mapToObj(i -> all[i]).toArray(StructField[]::new));
    return gang.launch(
        placed,
        (comm, items) ->
            RowChunks.pack(
                Iterators.map(
                    function.run(comm, items),
                    row -> {
                      Object[] values = new Object[ordinals.length];
                      Arrays.setAll(
                          values, i -> row.get(ordinals[i], wanted.fields()[i].dataType()));
                      return new GenericInternalRow(values);
                    }),
                wanted));
  }
}
