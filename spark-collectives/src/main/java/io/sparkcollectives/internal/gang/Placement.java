package io.sparkcollectives.internal.gang;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;

import io.sparkcollectives.internal.gang.GangJob.GangFunction;
import io.sparkcollectives.internal.placement.LocalityPlan;
import io.sparkcollectives.internal.placement.Placer;
import io.sparkcollectives.internal.placement.RowBalancer;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.spark.KeyedRows;
import java.util.Iterator;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.StructType;

/**
 * Decides which rank of a gang gets which items. It is applied again whenever the gang is launched
 * with another size.
 *
 * @param <I> the items of the input
 * @param <T> the items that a rank reads
 */
@FunctionalInterface
public interface Placement<I, T> {
  /** Gives an RDD with one partition for each rank. */
  RDD<T> place(JavaRDD<I> input, Placer ranks);

  /** Wraps the ranks' function, for a placement that goes on moving rows inside the gang. */
  default <R> GangFunction<T, R> around(GangFunction<T, R> function) {
    return function;
  }

  /** Each rank gets a contiguous range of the rows, so that rank order is input order. */
  static Placement<InternalRow, InternalRow> inOrder(StructType schema) {
    return (rows, ranks) -> ranks.inOrder(rows, schema);
  }

  /**
   * Each rank gets about as many bytes of rows, however skewed the partitions are. Rows move only
   * where they must. Reading them makes collective calls, so a rank has to read all its rows, once,
   * before it makes a call of its own.
   */
  static Placement<InternalRow, InternalRow> even(StructType schema) {
    return new Placement<>() {
      @Override
      public RDD<InternalRow> place(JavaRDD<InternalRow> rows, Placer ranks) {
        return inOrder(schema).place(rows, ranks);
      }

      @Override
      public <R> GangFunction<InternalRow, R> around(GangFunction<InternalRow, R> function) {
        return Placement.balancing(function, schema);
      }
    };
  }

  private static <R> GangFunction<InternalRow, R> balancing(
      GangFunction<InternalRow, R> function, StructType schema) {
    return (comm, rows) ->
        function.run(comm, () -> RowBalancer.balance(comm, rows.iterator(), schema));
  }

  /**
   * Places a query's rows for a user's function. With one partition for each rank they stay where
   * they are. Otherwise they are dealt out evenly, unless the query has partitioned them by a key.
   */
  static Placement<InternalRow, InternalRow> dealt(Dataset<?> query) {
    boolean keyed = KeyedRows.isKeyed(query);
    StructType schema = query.schema();
    return (rows, ranks) -> ranks.dealt(rows, schema, keyed);
  }

  /**
   * Partitions rows by a key, for {@link #dealt}. A key's rows lie next to each other, in the
   * input's order. The shuffle is a part of the query, so Spark can prune and filter below it.
   *
   * @param ranks 0 if the gang's size is not known yet
   */
  static Dataset<Row> byKey(Dataset<?> data, List<String> columns, int ranks) {
    Column[] keys =
        columns.stream().map(name -> Frames.column(data, name, "by")).toArray(Column[]::new);
    String position = "position_" + UUID.randomUUID().toString().substring(0, 8);
    // With a number of partitions, adaptive execution cannot merge a small input into one.
    int partitions =
        ranks > 0
            ? ranks
            : Integer.parseInt(data.sparkSession().conf().get("spark.sql.shuffle.partitions"));
    return data.withColumn(position, functions.monotonically_increasing_id())
        .repartition(partitions, keys)
        .sortWithinPartitions(
            Stream.concat(Stream.of(keys), Stream.of(functions.col(position)))
                .toArray(Column[]::new))
        .drop(position);
  }

  /** Combines several placed inputs. A rank's items are iterators over its partition of each. */
  static <T> RDD<Iterator<T>> zip(List<RDD<T>> placed) {
    FlatMapFunction<Iterator<T>, Iterator<T>> asOneItem =
        partition -> singletonIterator(RankInput.watched(partition));
    JavaRDD<Iterator<T>> zipped = placed.get(0).toJavaRDD().mapPartitions(asOneItem);
    for (RDD<T> next : placed.subList(1, placed.size())) {
      zipped =
          zipped.zipPartitions(
              next.toJavaRDD(), (others, last) -> concat(others, asOneItem.call(last)));
    }
    return zipped.rdd();
  }

  /**
   * A rank's share of an input that is read in waves. A wave is a fixed range of the rows, but
   * which rank reads which part of it depends on where they are cached.
   *
   * @param parts the rank's rows of each wave; a rank may have no part of the last wave
   * @param readers for each wave, all ranks in the input order of their parts
   */
  record Waves(Iterator<Iterator<InternalRow>> parts, List<int[]> readers) {}

  /**
   * Gives each rank one {@link Waves}. A wave of a cached input has a partition for each rank,
   * which is read from the local cache if possible. Any other input is one wave.
   */
  static Placement<InternalRow, Waves> inWaves(StructType schema) {
    return (rows, ranks) -> {
      LocalityPlan plan = ranks.locality(rows.rdd());
      List<int[]> readers =
          plan == null
              ? List.of(IntStream.range(0, ranks.size()).toArray())
              : List.of(plan.readers());
      RDD<Iterator<InternalRow>> parts =
          plan == null
              ? zip(List.of(ranks.inOrder(rows, schema)))
              : plan.group(zip(List.of(rows.rdd())));
      return parts
          .toJavaRDD()
          .mapPartitions(each -> singletonIterator(new Waves(RankInput.watched(each), readers)))
          .rdd();
    };
  }
}
