package io.sparkcollectives.internal.spark.plan;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.PlaceholderTable;
import io.sparkcollectives.internal.spark.Reflective;
import io.sparkcollectives.internal.spark.ScalaInterop;
import io.sparkcollectives.internal.spark.SparkProbe;
import io.sparkcollectives.internal.spark.plan.Extension.TableFunction;
import io.sparkcollectives.internal.util.Checks;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.FunctionIdentifier;
import org.apache.spark.sql.catalyst.analysis.FunctionRegistryBase;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.ExpressionInfo;
import org.apache.spark.sql.catalyst.expressions.FunctionTableSubqueryArgumentExpression;
import org.apache.spark.sql.catalyst.expressions.NamedArgumentExpression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.SubqueryAlias;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;
import scala.Function1;
import scala.Tuple3;

/** Registers each {@link TableFunction} with Spark SQL, and converts the arguments of its calls. */
final class SqlFunctions {

  /** An argument that lets the function read its tables during analysis, to check them. */
  private static final String CHECK = "check";

  private SqlFunctions() {}

  static void inject(SparkSessionExtensions extensions, TableFunction function) {
    String name = function.name();
    extensions.injectTableFunction(
        new Tuple3<>(
            new FunctionIdentifier(name),
            new ExpressionInfo(SqlFunctions.class.getName(), name),
            builder(function)));
  }

  /** Adds a function to a running session, unless the session has one of that name. */
  static void register(SparkSession session, TableFunction function) {
    String name = function.name();
    FunctionRegistryBase<LogicalPlan> registry = session.sessionState().tableFunctionRegistry();
    if (Reflective.FUNCTIONS.list(registry, FunctionIdentifier.class).stream()
        .noneMatch(known -> known.funcName().equals(name))) {
      registry.createOrReplaceTempFunction(name, builder(function), "built-in");
    }
  }

  private static Function1<scala.collection.Seq<Expression>, LogicalPlan> builder(
      TableFunction function) {
    return arguments -> build(function, ScalaInterop.list(arguments));
  }

  private static LogicalPlan build(TableFunction function, List<Expression> arguments) {
    String name = function.name();
    SparkProbe.check();
    boolean readable =
        arguments.stream()
            .anyMatch(
                each ->
                    each instanceof NamedArgumentExpression named
                        && named.key().equalsIgnoreCase(CHECK)
                        && Boolean.TRUE.equals(constant(name, named.value())));
    Tables tables = new Tables(SparkSession.getActiveSession().get(), readable);
    List<@Nullable Object> byPosition = new ArrayList<>();
    Map<String, @Nullable Object> byName = new LinkedHashMap<>();
    List<@Nullable Object> identity = new ArrayList<>(List.of(name));
    for (Expression argument : arguments) {
      String key =
          argument instanceof NamedArgumentExpression named
              ? named.key().toLowerCase(Locale.ROOT)
              : "";
      Expression given =
          argument instanceof NamedArgumentExpression named ? named.value() : argument;
      Object value =
          given instanceof FunctionTableSubqueryArgumentExpression table
              ? tables.frame(tablePlan(name, table))
              : constant(name, given);
      identity.addAll(Arrays.asList(key, value instanceof Dataset<?> ? "a table" : value));
      if (key.isEmpty()) {
        require(byName.isEmpty(), "%s has an unnamed argument after a named one.", name);
        byPosition.add(value);
      } else {
        require(!byName.containsKey(key), "%s has the argument %s twice.", name, key);
        byName.put(key, value);
      }
    }
    byName.remove(CHECK);
    LogicalPlan plan =
        function.call(tables.session, byPosition, byName, readable).queryExecution().analyzed();
    return readable ? plan : tables.restored(plan, identity);
  }

  /** Gives a table argument's plan. Refuses Spark 4's clauses that partition or order it. */
  private static LogicalPlan tablePlan(
      String function, FunctionTableSubqueryArgumentExpression table) {
    // Spark 3.5 has no accessors for these clauses, so its fields are searched.
    for (int i = 0; i < table.productArity(); i++) {
      Object field = table.productElement(i);
      if (Boolean.TRUE.equals(field)
          || (field instanceof scala.collection.Iterable<?> clause && clause.nonEmpty())) {
        throw new IllegalArgumentException(
            function
                + " has a table with PARTITION BY, ORDER BY, WITH SINGLE PARTITION or a column of an outer query;"
                + " expected a plain TABLE(...), as it takes all rows together. Filter or sort them inside TABLE(SELECT ...).");
      }
    }
    // Spark Connect names a DataFrame in a query by a view, whose name would hide the aliases.
    return table.plan() instanceof SubqueryAlias view && view.alias().startsWith("_pyspark_")
        ? view.child()
        : table.plan();
  }

  private static @Nullable Object constant(String function, Expression argument) {
    if (!argument.foldable()) {
      throw Checks.badArgument(
          "%s has the argument %s; expected a constant or TABLE(...).", function, argument.sql());
    }
    return toJava(argument.eval(null), argument.dataType());
  }

  private static @Nullable Object toJava(@Nullable Object value, DataType type) {
    if (value instanceof ArrayData array && type instanceof ArrayType of) {
      return toJava(array, of.elementType());
    } else if (value instanceof MapData map && type instanceof MapType of) {
      List<@Nullable Object> keys = toJava(map.keyArray(), of.keyType());
      List<@Nullable Object> values = toJava(map.valueArray(), of.valueType());
      Map<@Nullable Object, @Nullable Object> entries = new LinkedHashMap<>();
      IntStream.range(0, keys.size()).forEach(i -> entries.put(keys.get(i), values.get(i)));
      return entries;
    } else if (value instanceof Decimal literal) {
      return literal.toJavaBigDecimal();
    }
    return value instanceof UTF8String ? value.toString() : value;
  }

  private static List<@Nullable Object> toJava(ArrayData array, DataType element) {
    List<@Nullable Object> values = new ArrayList<>();
    for (int i = 0; i < array.numElements(); i++) {
      values.add(array.isNullAt(i) ? null : toJava(array.get(i, element), element));
    }
    return values;
  }

  /**
   * The table arguments of one call. Such a table may refer to a WITH clause around it, and so
   * cannot be a Dataset of its own. The function gets a {@link PlaceholderTable}, which is replaced
   * by the table afterwards.
   */
  private static final class Tables {
    private final SparkSession session;
    private final boolean readable;
    private final Set<ExprId> usedColumnIds = new HashSet<>();

    Tables(SparkSession session, boolean readable) {
      this.session = session;
      this.readable = readable;
    }

    Dataset<Row> frame(LogicalPlan table) {
      if (readable) {
        return Catalyst.frame(session, table);
      }
      // Two arguments may be one table, and must not share their columns.
      List<ExprId> columns = Catalyst.output(table).stream().map(Attribute::exprId).toList();
      LogicalPlan own = Collections.disjoint(usedColumnIds, columns) ? table : renewed(table);
      usedColumnIds.addAll(columns);
      return Catalyst.frame(session, new PlaceholderTable(() -> own));
    }

    private static LogicalPlan renewed(LogicalPlan table) {
      List<Expression> copies = new ArrayList<>();
      for (Attribute column : Catalyst.output(table)) {
        List<String> qualifier = Reflective.QUALIFIER.list(column, String.class);
        copies.add(Catalyst.alias(column, column.name(), qualifier));
      }
      return Catalyst.project(copies, table);
    }

    /**
     * Puts the real tables back, and gives the nodes an identity. Spark Connect builds the plan
     * anew for each action, and finds its cached result by that identity.
     */
    LogicalPlan restored(LogicalPlan plan, Object identity) {
      if (plan instanceof PlaceholderTable table) {
        return table.real();
      }
      TreeNode<LogicalPlan> tree =
          plan instanceof OperatorNode node ? node.identifiedBy(identity) : plan;
      return tree.mapChildren(below -> restored(below, identity));
    }
  }
}
