package io.sparkcollectives.internal.gang;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static com.google.common.collect.Iterators.transform;

import com.google.common.collect.Lists;
import io.sparkcollectives.internal.spark.TaskBlock;
import java.util.List;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.StorageLevel;

/**
 * Primitive arrays that a rank keeps until it ends: in Spark's storage memory as far as that has
 * room, and else on disk. Use it on the rank's own thread.
 */
public final class TaskStore<T> {
  private final TaskBlock<T> block;

  public TaskStore(List<T> arrays) {
    block = new TaskBlock<>(TaskContext.get(), arrays.iterator(), StorageLevel.MEMORY_AND_DISK());
  }

  /** The arrays must not be changed. If the disk fails, the gang runs again. */
  public List<T> read() {
    return Lists.newArrayList(
        RankInput.watched(concat(transform(singletonIterator(block), TaskBlock::read))));
  }

  public void drop() {
    block.remove();
  }
}
