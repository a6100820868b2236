package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.spark.plan.Extension.Arguments;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.arguments.ImmutableBuilder;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import java.io.Serializable;
import java.util.List;
import java.util.function.Consumer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;

/**
 * The arguments that all row-wise operators take. A row-wise operator adds a column to its input,
 * which it computes from one vector of each row. Call the setters only on a new object, or inside
 * {@link #with}.
 */
public abstract class RowOptions<B> extends ImmutableBuilder<B> implements Serializable {
  private static final long serialVersionUID = 1;

  protected GangRequest request = GangRequest.DEFAULT;
  protected Activation activation = Activation.NONE;
  String inputCol = "x";
  String outputCol = "y";
  @Nullable ElementType type;
  Layout layout = Layout.AUTO;

  /** The mesh's tensor-parallel size; 0 without a mesh. */
  protected int tp;

  @Override
  public B with(Consumer<B> change) {
    return super.with(change);
  }

  public void setInputCol(String name) {
    inputCol = Checks.present(name, "inputCol");
  }

  public void setOutputCol(String name) {
    require(!Checks.present(name, "outputCol").isEmpty(), "outputCol is empty; expected a name.");
    outputCol = name;
  }

  public void setType(ElementType type) {
    this.type = Operands.checkFloating(type, "elementType");
  }

  public void setLayout(Layout layout) {
    this.layout = Checks.present(layout, "layout");
  }

  public void setOption(String name, String value) {
    request = request.withOption(name, value);
  }

  public void setMesh(int ep, int tp) {
    request = request.withMesh(Operands.checkMesh(ep, tp));
    this.tp = tp;
  }

  /** Takes the shared arguments from a call of a table function. */
  public void setFrom(Arguments given) {
    request = given.request();
    given.text("input_col").ifPresent(this::setInputCol);
    given.text("output_col").ifPresent(this::setOutputCol);
    given.choice("layout", List.of(Layout.values())).ifPresent(this::setLayout);
    given.choice("dtype", Operands.FLOATING_TYPES).ifPresent(this::setType);
    List<?> mesh = given.get("mesh", List.class, "array(ep, tp)").orElse(null);
    if (mesh != null) {
      require(mesh.size() == 2, "mesh is %s; expected array(ep, tp).", mesh);
      setMesh(Arguments.whole("ep", mesh.get(0)), Arguments.whole("tp", mesh.get(1)));
    }
  }

  /** Resolves the input column, and checks that the output column is new. */
  protected InputRows input(Dataset<Row> rows) {
    return InputRows.of(rows, "outputCol", outputCol).with("inputCol", inputCol);
  }

  /** The mesh, or without one the given layout, as a plan shows it. */
  String describe(Layout chosen) {
    return tp > 0 ? "mesh=" + request.ranks() / tp + "x" + tp : "layout=" + chosen;
  }
}
