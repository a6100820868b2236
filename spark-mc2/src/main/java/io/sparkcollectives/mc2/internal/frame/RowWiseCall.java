package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.tiles.ExpertTeams;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.jspecify.annotations.Nullable;

/**
 * One call of a row-wise operator on a DataFrame. It checks the arguments, and makes the plan node.
 *
 * @param type the precision to compute in
 * @param linear whether y is a plain matrix product of x, as in {@link RowSpec}
 */
public record RowWiseCall(
    RowOptions<?> options,
    LayoutChoice choice,
    InputRows input,
    VectorColumn vectors,
    ElementType type,
    boolean linear) {
  /** The output width to assume for statistics. Too low a guess could get a result broadcast. */
  private static final int ASSUMED_WIDTH = 1024;

  public static RowWiseCall of(
      String name, RowOptions<?> options, InputRows input, ElementType weightType, boolean linear) {
    VectorColumn vectors = VectorColumn.of(options.inputCol, input.typeOf(0));
    require(
        options.tp == 0 || options.layout == Layout.AUTO,
        "layout is %s, but a mesh is given; expected one of the two.",
        options.layout);
    require(
        options.layout != Layout.REPLICATED || options.request.ranks() == 0,
        "layout is REPLICATED, which runs no gang, but ranks is %d; expected one of the two.",
        options.request.ranks());
    options.request.check(input.data().sparkSession());
    boolean doubles = weightType == ElementType.FLOAT64 && vectors.type() != ElementType.FLOAT32;
    ElementType type =
        Objects.requireNonNullElse(options.type, doubles ? weightType : ElementType.FLOAT32);
    LayoutChoice choice =
        new LayoutChoice(name, options.layout, options.request, false, input.data().isStreaming());
    return new RowWiseCall(options, choice, input, vectors, type, linear);
  }

  /**
   * Returns the input with the operator's column, lazily.
   *
   * @param tables the further tables that each query reads
   * @param version identifies the files that the operator reads
   * @param known the weights, if their sizes are known before a query runs
   */
  public Dataset<Row> result(
      List<Dataset<Row>> tables,
      Object version,
      @Nullable RowWeights known,
      Function<PlanOperator.Input, RowWeights> weightsOf) {
    SparkSession session = input.data().sparkSession();
    MemoryLimits memory = choice.memory(session);
    boolean replicates =
        choice.checkPlan(input.data(), known == null ? 0 : replicaBytes(known, memory));
    Layout expected = options.layout;
    long width = ASSUMED_WIDTH;
    if (known != null) {
      int asked = options.request.ranks();
      int ranks = asked > 0 ? asked : session.sparkContext().defaultParallelism();
      expected = replicates ? Layout.REPLICATED : packing(known, memory).layout(ranks);
      width = IntStream.of(known.groups().ns()).max().orElseThrow();
    }
    ElementType output = Device.accumulatorOf(type);
    StructField column =
        DataTypes.createStructField(options.outputCol, VectorColumn.sqlType(output), false);
    return new PlanOperator(
            choice.call(),
            NodeReport.details(session, options.request, type, options.describe(expected)),
            query -> new RowWiseQuery(this, query, weightsOf.apply(query)).run(),
            version)
        .addColumn(input.data(), tables, input.ordinals(), column, width * output.bytes())
        .drop(input.added().toArray(String[]::new));
  }

  GroupPacking packing(RowWeights weights, MemoryLimits memory) {
    ExpertTeams alone = ExpertTeams.alone(weights.groups().count());
    long[] bytes = new long[weights.groups().count()];
    Arrays.setAll(bytes, group -> weights.bytes(group, alone, 0));
    return new GroupPacking(options.layout, memory, bytes);
  }

  /** The size of a replica, or {@code Long.MAX_VALUE} if there can be none. */
  long replicaBytes(RowWeights weights, MemoryLimits memory) {
    return weights.canReplicate(memory)
        ? LongStream.of(packing(weights, memory).bytes()).sum()
        : Long.MAX_VALUE;
  }
}
