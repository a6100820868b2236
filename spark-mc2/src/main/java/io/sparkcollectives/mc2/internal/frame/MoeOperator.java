package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.checkpoint.MoeBlock;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import io.sparkcollectives.mc2.internal.tiles.Teams;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.util.SerializableConfiguration;
import org.jspecify.annotations.Nullable;

/**
 * A mixture-of-experts block on a DataFrame. The driver reads headers, and each rank or executor
 * the values that it needs.
 *
 * @param tp 0 without a mesh
 * @param chosen null for the default precision
 */
public record MoeOperator(
    MoeBlock block,
    int topK,
    boolean normalize,
    int tp,
    Layout layout,
    @Nullable ElementType chosen) {
  private static final String LABEL = "Mc2.moe";

  public Dataset<Row> transform(
      Dataset<Row> rows, GangRequest request, String inputCol, String outputCol) {
    SparkSession session = rows.sparkSession();
    InputRows input = InputRows.of(rows, outputCol).with("inputCol", inputCol);
    VectorColumn column = VectorColumn.of(inputCol, input.typeOf(0));
    ElementType type =
        Operands.precision(chosen, block.experts().get(0).gate().type(), column.type());
    LayoutChoice.check(layout, request, tp > 0);
    request.check(session);
    LayoutChoice choice = choice(session, request, type);
    if (!choice.replicates()) {
      PlanOperator.refuseStream(rows, LABEL + " in a layout other than REPLICATED");
    }
    String expected = describe(request, choice.expected(session));
    return input.result(
        List.of(),
        type,
        OptionalInt.of(block.hidden()),
        new PlanOperator(
                LABEL,
                RowWiseQuery.describe(session, request.settings(session), type, expected),
                query -> run(query, request, column, type, rows.isStreaming()))
            .withVersion(List.of(block.files(), topK, normalize)));
  }

  private String describe(GangRequest request, Layout found) {
    return tp > 0 ? "mesh=" + request.ranks() / tp + "x" + tp : "layout=" + found;
  }

  private LayoutChoice choice(SparkSession session, GangRequest request, ElementType type) {
    long[] bytes =
        block.experts().stream()
            .mapToLong(expert -> MoeSteps.bytes(block, expert.inner(), type))
            .toArray();
    return new LayoutChoice(
        layout, request, Capacity.of(session, request.settings(session)), bytes, true);
  }

  private JavaRDD<InternalRow> run(
      PlanOperator.Input query,
      GangRequest request,
      VectorColumn column,
      ElementType type,
      boolean stream) {
    SparkSession session = query.session();
    LayoutChoice choice = choice(session, request, type);
    int hidden = block.hidden();

    RowSpec spec =
        new RowSpec(
            query.schema(),
            query.read(),
            query.kept(),
            column,
            null,
            Groups.single(hidden, hidden),
            "the block's hidden size",
            type,
            false,
            Activation.NONE,
            choice.capacity().batchElements(request.settings(session), type));
    RowWiseQuery rows = new RowWiseQuery(LABEL, request, query, spec);
    MoeSteps steps =
        new MoeSteps(
            block,
            topK,
            normalize,
            type,
            tp > 0 ? choice.capacity().budget().advisory() : choice.capacity().budget(),
            new JavaSparkContext(session.sparkContext())
                .broadcast(new SerializableConfiguration(Frames.hadoopConf(session))),
            query.metrics());
    if (choice.replicates() || stream) {
      return rows.replicated(steps);
    }
    GangJob<InternalRow> gang = rows.gang(choice);
    int[] widths = block.experts().stream().mapToInt(expert -> hidden).toArray();
    Teams teams = tp > 0 ? Teams.even(widths.length, gang.ranks(), tp) : choice.teams(gang.ranks());
    return rows.inGang(
        gang,
        describe(request, choice.inGang(gang.ranks())),
        Optional.empty(),
        steps.routed(new Sharding(teams, widths, widths, false)));
  }
}
