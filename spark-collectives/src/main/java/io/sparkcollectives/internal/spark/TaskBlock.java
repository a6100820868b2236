package io.sparkcollectives.internal.spark;

import static com.google.common.collect.Iterators.singletonIterator;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.BlockResult;
import org.apache.spark.storage.RDDBlockId;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.util.TaskCompletionListener;
import scala.Option;

/**
 * Items that a task keeps in its executor's storage. The driver is not told, so no other task or
 * attempt can find them, and they go when the task ends.
 */
public final class TaskBlock<T> {
  /** The blocks pass for those of one RDD, because Spark evicts none of those for another. */
  private static final int RDD_ID = Integer.MAX_VALUE;

  private static final AtomicInteger COUNT = new AtomicInteger();

  private final BlockManager manager = SparkEnv.get().blockManager();
  private final BlockId id = new RDDBlockId(RDD_ID, COUNT.getAndIncrement() & Integer.MAX_VALUE);
  private final AtomicBoolean removed = new AtomicBoolean();

  /** Whether the block holds one buffer of all items. */
  private final boolean whole;

  public TaskBlock(TaskContext task, Iterator<T> items, StorageLevel level) {
    task.addTaskCompletionListener((TaskCompletionListener) ended -> remove());
    // Spark would measure a block of many items again and again as it grows. Kryo knows its buffer.
    this.whole = level.useMemory();
    if (whole) {
      Iterator<Object> buffer = singletonIterator(Scala.toScala(items).toBuffer());
      manager.putIterator(id, Scala.toScala(buffer), level, false, Scala.anyTag());
    } else {
      manager.putIterator(id, Scala.toScala(items), level, false, Scala.<T>anyTag());
    }
  }

  /** Spark would warn of a second removal. */
  public void remove() {
    if (!removed.getAndSet(true)) {
      manager.removeBlock(id, false);
    }
  }

  /** Reads all at once, which gives Spark's lock on the block back. */
  @SuppressWarnings("unchecked")
  public Iterator<T> read() {
    Option<BlockResult> found = manager.getLocalValues(id);
    if (found.isEmpty()) {
      throw new UncheckedIOException(new IOException("The executor has lost the block " + id));
    }
    List<Object> values = new ArrayList<>();
    Scala.toJava(found.get().data()).forEachRemaining(values::add);
    return whole
        ? Scala.toJava(((scala.collection.Iterable<T>) values.get(0)).iterator())
        : (Iterator<T>) values.iterator();
  }
}
