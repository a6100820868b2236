package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.tiles.MeshProducts;
import io.sparkcollectives.mc2.internal.tiles.Operands;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import io.sparkcollectives.mc2.internal.tiles.Teams;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** A {@link FrameOperator} on one DataFrame: its checks, its node in the plan, and its queries. */
final class GroupedCall {
  private final FrameOperator given;
  private final String label;
  private final InputRows input;
  private final VectorColumn xs;
  private final @Nullable GroupColumn keys;
  private final Parameters weights;
  private final @Nullable Parameters biases;
  private final ElementType type;

  GroupedCall(FrameOperator given, Dataset<Row> rows) {
    this.given = given;
    this.label = given.batched ? "Mc2.batchMatMulReduceScatterAllToAll" : "Mc2.groupedMatMul";
    InputRows columns = InputRows.of(rows, given.outputCol).with("inputCol", given.inputCol);
    this.weights = parameters("weights", given.weights);
    this.biases = given.biases == null ? null : parameters("biases", given.biases);
    String groupCol =
        given.groupCol == null && weights.isKeyed() && Frames.has(rows, "group")
            ? "group"
            : given.groupCol;
    this.input = groupCol == null ? columns : columns.with("groupCol", groupCol);
    this.keys = groupCol == null ? null : new GroupColumn(groupCol, input.typeOf(1));
    this.xs = VectorColumn.of(given.inputCol, input.typeOf(0));
    this.type = Operands.precision(given.type, weights.valueType(), xs.type());
  }

  @SuppressWarnings("unchecked")
  private static Parameters parameters(String role, Object given) {
    return given instanceof Parameters arrays
        ? arrays
        : TableParameters.of(role, (Dataset<Row>) given);
  }

  Dataset<Row> result(boolean checkNow) {
    SparkSession session = input.data().sparkSession();
    LayoutChoice.check(given.layout, given.request, given.tp > 0);
    given.request.check(session);
    Optional<Groups> groups =
        checkNow
            ? Optional.of(groups(weights.summary(), biases == null ? null : biases.summary()))
            : Optional.empty();
    Optional<LayoutChoice> choice = groups.map(known -> choice(session, known));
    if (LayoutChoice.needsGang(given.layout, given.request)
        || choice.filter(each -> !each.replicates()).isPresent()) {
      PlanOperator.refuseStream(input.data(), label + " in a layout other than REPLICATED");
    }
    String layout =
        given.tp > 0
            ? mesh()
            : "layout=" + choice.map(each -> each.expected(session)).orElse(given.layout);
    return input.result(
        Stream.concat(Stream.of(weights), Stream.ofNullable(biases))
            .flatMap(each -> each.table().stream())
            .toList(),
        type,
        groups.map(known -> IntStream.of(known.ns()).max()).orElse(OptionalInt.empty()),
        new PlanOperator(
            label,
            RowWiseQuery.describe(session, given.request.settings(session), type, layout),
            this::run));
  }

  private String mesh() {
    return "mesh=" + given.request.ranks() / given.tp + "x" + given.tp;
  }

  private Groups groups(ParameterSummary matrices, @Nullable ParameterSummary vectors) {
    Groups groups =
        Groups.of(matrices, vectors, weights.isKeyed() && (biases == null || biases.isKeyed()));
    require(
        keys != null || groups.count() == 1,
        "groupCol is 'group'; expected exactly one of the columns %s, since the weights have %d groups.",
        Arrays.toString(input.data().columns()),
        groups.count());
    if (given.batched) {
      groups.checkOneSize();
    }
    return groups;
  }

  private LayoutChoice choice(SparkSession session, Groups groups) {
    Capacity capacity = Capacity.of(session, given.request.settings(session));
    long sent =
        IntStream.range(0, groups.count())
            .mapToLong(
                g ->
                    groups.ks()[g]
                        * ((long) groups.ns()[g] * type.bytes() + WeightPages.HEADER_BYTES))
            .sum();
    return new LayoutChoice(
        given.layout,
        given.request,
        capacity,
        IntStream.range(0, groups.count())
            .mapToLong(g -> Capacity.preparedBytes(groups.ks()[g], groups.ns()[g], type))
            .toArray(),
        sent <= capacity.heap() / 4 && (weights.table().isEmpty() || sent <= capacity.driver()));
  }

  private JavaRDD<InternalRow> run(PlanOperator.Input query) {
    SparkSession session = query.session();
    Iterator<PlanOperator.Table> tables = query.others().iterator();
    Parameters.Snapshot matrices = weights.in(session, tables);
    Parameters.Snapshot vectors = biases == null ? null : biases.in(session, tables);
    Groups groups = groups(matrices.summary(), vectors == null ? null : vectors.summary());
    List<Parameters.Snapshot> both =
        Stream.concat(Stream.of(matrices), Stream.ofNullable(vectors)).toList();
    LayoutChoice choice = choice(session, groups);
    RowSpec spec =
        new RowSpec(
            query.schema(),
            query.read(),
            query.kept(),
            xs,
            keys,
            groups,
            "the number of weight rows of group %s",
            type,
            true,
            given.activation,
            choice.capacity().batchElements(given.request.settings(session), type));
    RowWiseQuery rows = new RowWiseQuery(label, given.request, query, spec);
    GroupedSteps steps = new GroupedSteps(spec, choice.capacity().budget(), query.metrics());
    if (choice.replicates() || input.data().isStreaming()) {
      return rows.replicated(
          steps.replicated(
              both.stream()
                  .flatMap(each -> each.broadcast(groups.keyedAs(each.summary()), type).stream())
                  .toList()));
    }
    GangJob<InternalRow> gang = rows.gang(choice);
    Teams teams =
        given.tp > 0
            ? MeshProducts.teams(groups.count(), gang.ranks(), given.tp)
            : choice.teams(gang.ranks());
    Sharding sharding = new Sharding(teams, groups.ks(), groups.ns(), true);
    List<JavaRDD<byte[]>> shuffled = new ArrayList<>();
    List<Broadcasts.Page> fetched = new ArrayList<>();
    for (Parameters.Snapshot each : both) {
      Groups keyed = groups.keyedAs(each.summary());
      each.toShuffle(keyed, type)
          .ifPresentOrElse(shuffled::add, () -> fetched.addAll(each.broadcast(keyed, type)));
    }
    Optional<JavaRDD<Tuple2<Integer, byte[]>>> own =
        shuffled.stream()
            .reduce(JavaRDD::union)
            .map(pages -> pages.flatMap(page -> WeightPages.address(page, sharding)));
    Layout layout = choice.inGang(gang.ranks());
    RowWiseQuery.RankSetUp setUp =
        given.tp > 0
            ? steps.onMesh(sharding, given.shardType)
            : steps.routed(sharding, layout == Layout.SPLIT);
    return rows.inGang(
        gang,
        given.tp > 0 ? mesh() : "layout=" + layout,
        own,
        GroupedSteps.fetching(fetched, sharding, setUp));
  }
}
