package io.sparkcollectives.mc2.internal.frame;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.util.Generator;
import java.io.DataInputStream;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Weights or biases that the driver has as arrays. They are broadcast as they are read. */
public final class ArrayParameters implements Parameters, Parameters.Snapshot {
  /** One group's array. A bias has one row. */
  public record Shape(String group, int rows, int width) {}

  private final ElementType type;
  private final ParameterSummary summary;
  private final List<Broadcasts.Page> pages = new ArrayList<>();

  /** The stream has the arrays' values in the order of their shapes, little-endian. */
  public ArrayParameters(
      SparkSession session,
      boolean matrices,
      ElementType type,
      List<Shape> shapes,
      InputStream in) {

    this.type = type;
    this.summary = new ParameterSummary(matrices ? "weights" : "biases");
    List<String> keys = shapes.stream().map(Shape::group).sorted(GroupColumn.ORDER).toList();
    Iterator<WeightPages.Run> runs =
        concat(
            transform(
                shapes.iterator(),
                shape -> {
                  summary.addWhole(shape.group(), shape.rows(), shape.width());
                  return runs(
                      shape,
                      Collections.binarySearch(keys, shape.group(), GroupColumn.ORDER),
                      matrices,
                      in);
                }));
    WeightPages.write(runs)
        .forEachRemaining(
            page -> {
              Long hash = UnsafeRows.hash(page, page.length, 0);
              pages.addAll(
                  Broadcasts.find(session, hash)
                      .orElseGet(() -> Broadcasts.send(session, hash, List.of(page))));
            });
  }

  private Iterator<WeightPages.Run> runs(Shape shape, int group, boolean matrices, InputStream in) {
    int step = Math.max(1, WeightPages.RUN_BYTES / type.bytes() / shape.width());
    int[] next = {0};
    return Generator.iterator(
        () -> {
          int first = next[0];
          int rows = Math.min(step, shape.rows() - first);
          if (rows == 0) {
            return null;
          }
          next[0] += rows;
          byte[] bytes = new byte[Math.multiplyExact(rows * shape.width(), type.bytes())];
          new DataInputStream(in).readFully(bytes);
          return new WeightPages.Run(
              group,
              matrices ? first : WeightPages.BIAS,
              rows,
              Span.view(type, ByteBuffer.wrap(bytes)));
        });
  }

  @Override
  public ElementType valueType() {
    return type;
  }

  @Override
  public boolean isKeyed() {
    return true;
  }

  @Override
  public Optional<Dataset<Row>> table() {
    return Optional.empty();
  }

  @Override
  public ParameterSummary summary() {
    return summary;
  }

  @Override
  public Snapshot in(SparkSession running, Iterator<PlanOperator.Table> tables) {
    return this;
  }

  @Override
  public Optional<JavaRDD<byte[]>> toShuffle(Groups groups, ElementType wanted) {
    return Optional.empty();
  }

  @Override
  public List<Broadcasts.Page> broadcast(Groups groups, ElementType wanted) {
    return pages;
  }
}
