package io.sparkcollectives.mc2.internal.matmul;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.mc2.internal.frame.GroupColumn;
import io.sparkcollectives.mc2.internal.frame.WeightGroups;
import java.io.DataInputStream;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.SparkSession;

/** Weights or biases that the driver holds as arrays. They are broadcast while they are read. */
final class ArrayParameters extends Parameters implements Parameters.Snapshot {
  /** The shape of one group's array. A bias has one row. */
  public record ArrayShape(String group, int rows, int width) {}

  private final ParameterSummary summary;
  private final List<WeightBroadcasts.Page> pages = new ArrayList<>();

  /** The stream has the arrays' values in the order of their shapes, little-endian. */
  ArrayParameters(
      SparkSession session,
      boolean matrices,
      ElementType type,
      List<ArrayShape> shapes,
      InputStream in) {
    super(type, true, null);
    this.summary = new ParameterSummary(matrices ? "weights" : "biases");
    List<String> keys = shapes.stream().map(ArrayShape::group).sorted(GroupColumn.ORDER).toList();
    shapes.forEach(shape -> summary.addWhole(shape.group(), shape.rows(), shape.width()));
    Iterator<WeightPages.Run> runs =
        concat(transform(shapes.iterator(), shape -> runs(shape, keys, matrices, in)));
    for (Iterator<byte[]> written = WeightPages.write(runs); written.hasNext(); ) {
      byte[] page = written.next();
      Long hash = UnsafeRows.hash(page, page.length, 0);
      pages.addAll(
          WeightBroadcasts.find(session, hash)
              .orElseGet(() -> WeightBroadcasts.send(session, hash, List.of(page))));
    }
  }

  /** Reads one array from the stream, in runs of bounded size. */
  private Iterator<WeightPages.Run> runs(
      ArrayShape shape, List<String> keys, boolean matrices, InputStream in) {
    int group = Collections.binarySearch(keys, shape.group(), GroupColumn.ORDER);
    int step = Math.max(1, WeightPages.RUN_BYTES / valueType.bytes() / shape.width());
    int[] next = {0};
    return Generator.iterator(
        () -> {
          int first = next[0];
          int rows = Math.min(step, shape.rows() - first);
          if (rows == 0) {
            return null;
          }
          next[0] += rows;
          byte[] bytes = new byte[Math.multiplyExact(rows * shape.width(), valueType.bytes())];
          new DataInputStream(in).readFully(bytes);
          return new WeightPages.Run(
              group,
              matrices ? first : WeightPages.BIAS,
              rows,
              Span.view(valueType, ByteBuffer.wrap(bytes)));
        });
  }

  @Override
  public ParameterSummary summary() {
    return summary;
  }

  @Override
  Snapshot snapshot(SparkSession running, Iterator<PlanOperator.Table> tables) {
    return this;
  }

  @Override
  public List<WeightBroadcasts.Page> broadcast(WeightGroups groups, ElementType wanted) {
    return pages;
  }
}
