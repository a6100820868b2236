package io.sparkcollectives.internal.spark;

import static com.google.common.collect.Iterators.singletonIterator;

import com.google.common.collect.Lists;
import java.io.IOException;
import java.io.UncheckedIOException;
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
 * Items in the storage of this JVM's Spark, which encrypts what it writes to disk if it is set to.
 * Spark's master is not told, so no other task or attempt can find them.
 */
public final class LocalBlock<T> {
  /** All blocks use one RDD id, because Spark never evicts a block for another of the same RDD. */
  private static final int RDD_ID = Integer.MAX_VALUE;

  private static final AtomicInteger COUNT = new AtomicInteger();

  private final BlockManager manager = SparkEnv.get().blockManager();
  private final BlockId id = new RDDBlockId(RDD_ID, COUNT.getAndIncrement() & Integer.MAX_VALUE);
  private final AtomicBoolean removed = new AtomicBoolean();

  /** Whether the block has a single value, which is a buffer of all items. */
  private final boolean inOneBuffer;

  /** A block that goes when the task ends. */
  public static <T> LocalBlock<T> ofTask(TaskContext task, Iterator<T> items, StorageLevel level) {
    LocalBlock<T> block = new LocalBlock<>(items, level);
    task.addTaskCompletionListener((TaskCompletionListener) ended -> block.remove());
    return block;
  }

  public LocalBlock(Iterator<T> items, StorageLevel level) {
    // Spark estimates a growing block's size repeatedly, but a single buffer's only once. Kryo has
    // Scala's buffer registered.
    this.inOneBuffer = level.useMemory();
    if (inOneBuffer) {
      Iterator<Object> buffer = singletonIterator(ScalaInterop.toScala(items).toBuffer());
      manager.putIterator(id, ScalaInterop.toScala(buffer), level, false, ScalaInterop.anyTag());
    } else {
      manager.putIterator(id, ScalaInterop.toScala(items), level, false, ScalaInterop.<T>anyTag());
    }
  }

  /**
   * Makes this executor look up where it can send copies of blocks. Spark keeps that list for a
   * minute.
   */
  public static void refreshPeers() {
    var unused = Reflective.PEERS.call(SparkEnv.get().blockManager(), true);
  }

  /** Removes the block. Further calls do nothing, because Spark would log a warning. */
  public void remove() {
    if (!removed.getAndSet(true)) {
      manager.removeBlock(id, false);
    }
  }

  /** Reads all items at once, which releases Spark's read lock on the block. */
  @SuppressWarnings("unchecked")
  public Iterator<T> read() {
    Option<BlockResult> found = manager.getLocalValues(id);
    if (found.isEmpty()) {
      throw new UncheckedIOException(new IOException("Spark has lost the block " + id));
    }
    List<Object> values = Lists.newArrayList(ScalaInterop.toJava(found.get().data()));
    return inOneBuffer
        ? ScalaInterop.toJava(((scala.collection.Iterable<T>) values.get(0)).iterator())
        : (Iterator<T>) values.iterator();
  }
}
