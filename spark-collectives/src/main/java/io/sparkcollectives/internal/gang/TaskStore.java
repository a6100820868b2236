package io.sparkcollectives.internal.gang;

import com.google.common.collect.Lists;
import io.sparkcollectives.internal.spark.LocalBlock;
import java.util.List;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.StorageLevel;

/**
 * A cache of primitive arrays that lasts until the rank's task ends. It uses Spark's storage
 * memory, and spills to disk. Use it on the rank's own thread.
 */
public final class TaskStore<T> {
  private final LocalBlock<T> block;

  public TaskStore(List<T> arrays) {
    block = LocalBlock.ofTask(TaskContext.get(), arrays.iterator(), StorageLevel.MEMORY_AND_DISK());
  }

  /** Gives the arrays, which must not be changed. If the disk fails, the gang runs again. */
  public List<T> read() {
    return RankTask.current()
        .call(() -> Lists.newArrayList(block.read()), RetryPolicy.Origin.INPUT);
  }

  public void drop() {
    block.remove();
  }
}
