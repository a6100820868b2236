package io.sparkcollectives.mc2.internal.matmul;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.mc2.internal.frame.GroupColumn;
import io.sparkcollectives.mc2.internal.frame.InputRows;
import io.sparkcollectives.mc2.internal.frame.RowOptions;
import io.sparkcollectives.mc2.internal.frame.RowWeights;
import io.sparkcollectives.mc2.internal.frame.RowWiseCall;
import io.sparkcollectives.mc2.internal.frame.WeightGroups;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;

/** The arguments of {@code y = activation(x · W[group] + bias[group])} on a DataFrame. */
public final class MatMulCall extends RowOptions<MatMulCall> {
  private static final long serialVersionUID = 1;

  // The weights and the biases are DataFrames or ArrayParameters.
  private final Object weights;
  private final boolean batched;
  private @Nullable Object biases;
  private @Nullable String groupCol;
  private int shardType;

  /** {@code batched} selects batchMatMulReduceScatterAllToAll instead of groupedMatMul. */
  public MatMulCall(Object weights, boolean batched) {
    this.weights = Checks.present(weights, "weights");
    this.batched = batched;
  }

  public void setBiases(Object biases) {
    this.biases = Checks.present(biases, "biases");
  }

  public void setRanks(int ranks) {
    request = request.withRanks(ranks);
  }

  public void setShardType(int shardType) {
    this.shardType = Operands.checkShardType(shardType);
  }

  public void setGroupCol(String name) {
    groupCol = Checks.present(name, "groupCol");
  }

  public void setActivation(Activation activation) {
    this.activation = Checks.present(activation, "activation");
  }

  /** With {@code checkNow}, runs a job that checks the weights. Each query checks them anyway. */
  public Dataset<Row> transform(Dataset<Row> rows, boolean checkNow) {
    InputRows vectors = input(rows);
    List<Parameters> parameters = new ArrayList<>(List.of(Parameters.of("weights", weights)));
    if (biases != null) {
      parameters.add(Parameters.of("biases", biases));
    }
    boolean byDefault = parameters.get(0).keyed && Frames.has(rows, "group");
    String keyCol = groupCol == null && byDefault ? "group" : groupCol;
    InputRows input = keyCol == null ? vectors : vectors.with("groupCol", keyCol);
    GroupColumn keys = keyCol == null ? null : new GroupColumn(keyCol, input.typeOf(1));
    String name = batched ? "Mc2.batchMatMulReduceScatterAllToAll" : "Mc2.groupedMatMul";
    RowWiseCall call = RowWiseCall.of(name, this, input, parameters.get(0).valueType, true);
    boolean keyed = parameters.stream().allMatch(each -> each.keyed);
    BiFunction<Stream<ParameterSummary>, List<Parameters.Snapshot>, RowWeights> checked =
        (summaries, snapshots) -> {
          WeightGroups groups = ParameterSummary.groups(summaries.toList(), keyed, keys);
          checkGroups(groups, input);
          return new MatMulWeights(call, groups, parameters, snapshots, tp > 0 ? shardType : -1);
        };
    return call.result(
        parameters.stream().flatMap(each -> Stream.ofNullable(each.table)).toList(),
        "",
        checkNow ? checked.apply(parameters.stream().map(Parameters::summary), List.of()) : null,
        query -> {
          Iterator<PlanOperator.Table> tables = query.others().iterator();
          List<Parameters.Snapshot> snapshots =
              parameters.stream().map(each -> each.snapshot(query.session(), tables)).toList();
          return checked.apply(snapshots.stream().map(Parameters.Snapshot::summary), snapshots);
        });
  }

  private void checkGroups(WeightGroups groups, InputRows input) {
    require(
        groups.column() != null || groups.count() == 1,
        "groupCol is 'group'; expected exactly one of the columns %s, since the weights have %d groups.",
        Arrays.toString(input.data().columns()),
        groups.count());
    int[] ks = groups.ks();
    int[] ns = groups.ns();
    for (int g = 0; batched && g < groups.count(); g++) {
      require(
          ks[g] == ks[0] && ns[g] == ns[0],
          "The weights of group %s are %d x %d; expected %d x %d, as for group %s. Use groupedMatMul for groups of different sizes.",
          groups.keys().get(g),
          ks[g],
          ns[g],
          ks[0],
          ns[0],
          groups.keys().get(0));
    }
  }
}
