package io.sparkcollectives.spi.spark;

import io.sparkcollectives.Tensor;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import scala.Tuple2;

/** One operation's ranks, as the driver launches them. Its {@code toString} names it in plans. */
public interface Gang {
  int size();

  /** Whether the input can share a stage with the ranks as it is. */
  boolean fits(RDD<?> input);

  /** Neighbouring partitions go whole to one rank, so that rank order is input order. */
  RDD<byte[]> inOrder(RDD<byte[]> chunks);

  /** Each chunk goes to the rank that it names. */
  RDD<byte[]> addressed(JavaRDD<Tuple2<Integer, byte[]>> chunks);

  /**
   * A run of the rows for each rank, so that rank order is input order. Partitions are cut only if
   * there are fewer than ranks. The rows may be reused.
   */
  RDD<InternalRow> inOrder(JavaRDD<InternalRow> rows, StructType schema);

  /**
   * An input that ranks read wave by wave. Which rows make a wave is fixed, but who reads them is
   * not.
   *
   * @param parts a rank's items are its rows of each wave; it may lack the last
   * @param readers for each wave all ranks, in the input order of their rows
   */
  record Waves(RDD<Iterator<InternalRow>> parts, List<int[]> readers) {}

  /**
   * A cached input has a partition for each rank in a wave, read where it lies if that can be. Any
   * other is one wave.
   */
  Waves inWaves(JavaRDD<InternalRow> rows, StructType schema);

  /** Several placed inputs as one, in which a rank's items are its partitions of them. */
  <T> RDD<Iterator<T>> zip(List<RDD<T>> placed);

  /**
   * The lazy result, with rank r's output as partition r. It ends in a shuffle, which makes it an
   * ordinary RDD and lets Spark run the gang again.
   *
   * <p>Reading it fails if a rerun disagrees with a part that has been read.
   *
   * @param placed one partition for each rank
   * @param function gives {@link RowChunks} with the columns of the schema
   */
  <T> JavaRDD<byte[]> launch(RDD<T> placed, GangFunction<T, byte[]> function, StructType schema);

  /** A lazy result of tensors, as their {@link io.sparkcollectives.spi.TensorBytes}. */
  <T> JavaRDD<byte[]> launchTensors(RDD<T> placed, GangFunction<T, Tensor> function);
}
