package io.sparkcollectives.mc2.internal.nearest;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.TaskStore;
import io.sparkcollectives.internal.spark.plan.NodeMetrics;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.mc2.internal.search.Goal;
import io.sparkcollectives.mc2.internal.search.Index;
import io.sparkcollectives.mc2.internal.search.LocalSearch;
import io.sparkcollectives.mc2.internal.search.Matches;
import io.sparkcollectives.mc2.internal.search.Page;
import io.sparkcollectives.mc2.internal.search.RingSearch;
import io.sparkcollectives.mc2.internal.search.Shares;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.spi.Rank;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * The executors' part of one query.
 *
 * @param batchBytes for the queries that a task searches at once, with their results
 */
record NearestTasks(
    Goal goal, Semantics semantics, Side queries, Side items, long batchBytes, NodeMetrics metrics)
    implements Serializable {
  StructType output() {
    List<StructField> fields = new ArrayList<>(queries.keptFields());
    fields.addAll(items.keptFields());
    if (semantics == Semantics.STRICT) {
      fields.add(DataTypes.createStructField("score", DataTypes.DoubleType, false));
    }
    return new StructType(fields.toArray(StructField[]::new));
  }

  Iterator<byte[]> itemPages(Rank rank, Iterator<InternalRow> rows, int source) {
    return new PageReader(rank, items, goal.metric(), semantics, rows, source).items();
  }

  private PageReader queryReader(Rank rank, Iterator<InternalRow> rows) {
    return new PageReader(rank, queries, goal.metric(), semantics, rows, 0);
  }

  private JoinedRows joinedRows() {
    return new JoinedRows(output(), items.kept().size(), semantics == Semantics.OUTER);
  }

  /**
   * The first task on an executor fetches the items for all.
   *
   * @param key names this query's items
   * @param bytes what they take, which makes older queries' items give way
   */
  Iterator<InternalRow> replicated(
      Rank task,
      UUID key,
      long bytes,
      ExecutorWeights.Budget budget,
      Iterator<InternalRow> rows,
      Iterator<byte[]> pages)
      throws IOException {
    if (!rows.hasNext()) {
      return rows;
    }
    LocalSearch search =
        ExecutorWeights.share(
            task,
            key,
            ElementType.FLOAT32,
            bytes,
            budget,
            resident -> new LocalSearch(task, goal, pages));
    PageReader reader = queryReader(task, rows);
    JoinedRows joined = joinedRows();
    return flattened(
        () -> {
          PageReader.Batch batch = reader.queries(batchBytes, search.bytesPerQuery());
          if (batch.queries().isEmpty()) {
            return null;
          }
          try {
            return joined.of(
                batch,
                timed(task, search.index(), () -> search.search(task, new Page(batch.page()))));
          } catch (RuntimeException e) {
            ExecutorWeights.discard(search); // Its device may be of no more use.
            throw e;
          }
        });
  }

  /**
   * @param tables this rank's items, and then its queries
   */
  Iterator<InternalRow> inRing(Communicator comm, Iterator<Iterator<InternalRow>> tables) {
    Rank rank = Rank.of(comm);
    Index index = new Index(rank, goal.metric(), false);
    var unused = rank.atEnd(index::close);
    Shares shares =
        new Shares(comm, itemPages(rank, tables.next(), comm.rank()), NearestTasks::store);
    RingSearch search = new RingSearch(comm, goal, index, shares);
    PageReader reader = queryReader(rank, tables.next());
    JoinedRows joined = joinedRows();
    return flattened(
        new Generator<>() {
          private PageReader.Batch ahead = read();
          private CompletableFuture<List<Tensor>> arriving = search.send(ahead.page());

          private PageReader.Batch read() {
            return reader.queries(batchBytes / comm.size(), search.bytesPerQuery());
          }

          @Override
          public @Nullable Iterator<InternalRow> next() {
            PageReader.Batch batch = ahead;
            List<Tensor> round = rank.orFailGang(arriving::join);
            if (round.stream().allMatch(page -> page.size() == 0)) {
              return null;
            }
            ahead = read();
            arriving = search.send(ahead.page());
            return joined.of(
                batch, timed(rank, index, () -> search.search(round, batchBytes / comm.size())));
          }
        });
  }

  private static Iterator<InternalRow> flattened(Generator<Iterator<InternalRow>> batches) {
    return concat(transform(Generator.iterator(batches), rows -> rows));
  }

  private Matches timed(Rank rank, Index index, Callable<Matches> search) {
    long since = System.nanoTime();
    Matches matches = rank.orFailGang(search);
    metrics.add(
        switch (index.device().kind()) {
          case NATIVE -> NodeMetrics.Metric.ON_CPU;
          case FALLBACK -> NodeMetrics.Metric.ON_FALLBACK;
          case ACCELERATOR -> NodeMetrics.Metric.ON_DEVICE;
        },
        System.nanoTime() - since);
    return matches;
  }

  private static Supplier<byte[]> store(byte[] page) {
    TaskStore<byte[]> stored = new TaskStore<>(List.of(page));
    return () -> stored.read().get(0);
  }
}
