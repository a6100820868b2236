package io.sparkcollectives.mc2.internal.nearest;

import static com.google.common.collect.Iterators.concat;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.TaskStore;
import io.sparkcollectives.internal.spark.plan.PlanOperator.NodeMetrics;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.mc2.internal.frame.NodeReport;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.spi.Rank;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.PrimitiveIterator;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * The executors' side of a search.
 *
 * @param batchBytes the memory for the queries that a task searches at once, with their results
 */
record NearestTasks(
    SearchSpec spec,
    JoinMode mode,
    JoinSide queries,
    JoinSide items,
    long batchBytes,
    NodeMetrics metrics)
    implements Serializable {
  StructType output() {
    List<StructField> fields = new ArrayList<>(queries.keptFields());
    fields.addAll(items.keptFields());
    if (mode == JoinMode.STRICT) {
      fields.add(DataTypes.createStructField("score", DataTypes.DoubleType, false));
    }
    return new StructType(fields.toArray(StructField[]::new));
  }

  Iterator<byte[]> itemPages(Rank rank, Iterator<InternalRow> rows, int source) {
    return new PageEncoder(rank, items, spec.metric(), mode, rows, source).items();
  }

  private PageEncoder queryEncoder(Rank rank, Iterator<InternalRow> rows) {
    return new PageEncoder(rank, queries, spec.metric(), mode, rows, 0);
  }

  private JoinedRows joinedRows() {
    return new JoinedRows(output(), items.kept().size(), mode == JoinMode.OUTER);
  }

  /**
   * Searches a task's queries. The first task on an executor fetches the items for all.
   *
   * @param key identifies this query's items in the executor's cache
   * @param bytes the items' size, for which older entries of the cache are evicted
   * @param rows the queries; for pairs, one row with the task's number and the number of tasks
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
    ExecutorWeights.ReplicaLoader<LocalSearch> load =
        resident -> new LocalSearch(task, spec, pages);
    LocalSearch search = ExecutorWeights.share(task, key, ElementType.FLOAT32, bytes, budget, load);
    Supplier<PageEncoder.QueryBatch> batches;
    if (findsPairs()) {
      InternalRow share = rows.next();
      batches = pagesAsQueries(search.pages(), share.getInt(0), share.getInt(1));
    } else {
      PageEncoder encoder = queryEncoder(task, rows);
      batches = () -> encoder.queries(batchBytes, search.bytesPerQuery());
    }
    JoinedRows joined = joinedRows();
    return flattened(
        () -> {
          PageEncoder.QueryBatch batch = batches.get();
          if (batch.queries().isEmpty()) {
            return null;
          }
          Iterator<Matches> ranges = search.search(task, new VectorPage(batch.page()));
          // After a failure, its device may be of no more use.
          return joined.of(
              batch, timed(task, search.context(), ranges, () -> ExecutorWeights.discard(search)));
        });
  }

  /** Whether the items are their own queries. */
  boolean findsPairs() {
    return spec.conditions().pairs() != Conditions.PairOrder.ANY;
  }

  /** Takes every {@code step}-th page, because early pages have more pairs than late ones. */
  private Supplier<PageEncoder.QueryBatch> pagesAsQueries(
      List<Supplier<VectorPage>> pages, int first, int step) {
    PrimitiveIterator.OfInt numbers =
        IntStream.iterate(first, i -> i < pages.size(), i -> i + step).iterator();
    return () ->
        numbers.hasNext()
            ? PageEncoder.QueryBatch.of(pages.get(numbers.nextInt()).get(), items.kept().size())
            : PageEncoder.QueryBatch.END;
  }

  /**
   * Searches a rank's queries. {@code tables} has the rank's items, and then its queries unless it
   * finds pairs.
   */
  Iterator<InternalRow> inRing(Communicator comm, Iterator<Iterator<InternalRow>> tables) {
    Rank rank = Rank.of(comm);
    SearchContext context = new SearchContext(rank, spec.metric(), false);
    var unused = rank.atEnd(context::close);
    Iterator<byte[]> pages = itemPages(rank, tables.next(), comm.rank());
    ShardedItems shard =
        new ShardedItems(
            comm, KeyOrder.of(pages, spec.conditions(), batchBytes), NearestTasks::store);
    RingSearch search = new RingSearch(comm, spec, context, shard);
    Supplier<PageEncoder.QueryBatch> batches;
    if (findsPairs()) {
      batches = pagesAsQueries(shard.pages(), 0, 1);
    } else {
      PageEncoder encoder = queryEncoder(rank, tables.next());
      batches = () -> encoder.queries(batchBytes / comm.size(), search.bytesPerQuery());
    }
    JoinedRows joined = joinedRows();
    return flattened(
        new Generator<>() {
          private PageEncoder.QueryBatch ahead = batches.get();
          private CompletableFuture<List<Tensor>> arriving = search.send(ahead.page());

          @Override
          public @Nullable Iterator<InternalRow> next() {
            PageEncoder.QueryBatch batch = ahead;
            List<Tensor> round = rank.orFailGang(arriving::join);
            if (round.stream().allMatch(page -> page.size() == 0)) {
              return null;
            }
            ahead = batches.get();
            arriving = search.send(ahead.page());
            return joined.of(
                batch,
                timed(rank, context, search.search(round, batchBytes / comm.size()), () -> {}));
          }
        });
  }

  private static Iterator<InternalRow> flattened(Generator<Iterator<InternalRow>> batches) {
    return concat(Generator.iterator(batches));
  }

  private Iterator<Matches> timed(
      Rank rank, SearchContext context, Iterator<Matches> ranges, Runnable afterFailure) {
    return Generator.iterator(
        () -> {
          long since = System.nanoTime();
          try {
            boolean hasNext = rank.orFailGang(ranges::hasNext);
            NodeReport.addTime(metrics, context.device().kind(), since);
            return hasNext ? ranges.next() : null;
          } catch (RuntimeException e) {
            afterFailure.run();
            throw e;
          }
        });
  }

  private static Supplier<byte[]> store(byte[] page) {
    TaskStore<byte[]> stored = new TaskStore<>(List.of(page));
    return () -> stored.read().get(0);
  }
}
