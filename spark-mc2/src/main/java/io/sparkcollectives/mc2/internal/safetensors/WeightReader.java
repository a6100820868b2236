package io.sparkcollectives.mc2.internal.safetensors;

import static com.google.common.collect.Iterators.transform;
import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.Tensors;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;
import org.apache.spark.util.SerializableConfiguration;

/** Reads a checkpoint's tensors as a DataFrame of weights. The driver reads only headers. */
public final class WeightReader {
  private static final String GROUP = "{group}";

  /** The most elements that one task holds at once. */
  private static final long PIECE_ELEMENTS = 1 << 23;

  private static final int NAMES_LISTED = 20;

  /** A task's unit of work: some input indices of one matrix, or all of one vector. */
  private record Piece(StoredTensor tensor, String group, int from, int to)
      implements Serializable {}

  /** The result's shape: weights or biases, with numbers or strings as groups. */
  private record TableFormat(boolean matrices, boolean numbered, ElementType type)
      implements Serializable {
    StructType schema() {
      StructType keyed =
          new StructType()
              .add("group", numbered ? DataTypes.IntegerType : DataTypes.StringType, false);
      return (matrices ? keyed.add("row", DataTypes.IntegerType, false) : keyed)
          .add("values", VectorColumn.sqlType(type), false);
    }
  }

  private WeightReader() {}

  public static Dataset<Row> read(SparkSession spark, String path, String pattern) {
    var conf = new SerializableConfiguration(Frames.hadoopConf(spark));
    Pattern names = compile(pattern);
    Checkpoint checkpoint = Checkpoint.open(spark, path, names.asMatchPredicate());
    Map<String, StoredTensor> groups = matching(checkpoint, names, pattern);
    int dimensions = groups.values().iterator().next().shape().length;
    List<Piece> pieces = new ArrayList<>();
    groups.forEach((group, tensor) -> addPieces(tensor, group, dimensions, pieces));
    Map<String, StoredFile> files = checkpoint.filesOf(groups.values());
    boolean numbered = groups.keySet().stream().allMatch(key -> key.matches("0|[1-9]\\d{0,8}"));
    boolean doubles = groups.values().stream().anyMatch(each -> each.type() == ElementType.FLOAT64);
    ElementType type = doubles ? ElementType.FLOAT64 : ElementType.FLOAT32;
    TableFormat format = new TableFormat(dimensions == 2, numbered, type);
    long bytes = groups.values().stream().mapToLong(StoredTensor::bytes).sum();
    int partitions = (int) Math.min(pieces.size(), 1 + bytes / PIECE_ELEMENTS);
    Function<PlanOperator.Input, JavaRDD<InternalRow>> run =
        query -> {
          JavaSparkContext context = new JavaSparkContext(spark.sparkContext());
          Broadcast<SerializableConfiguration> shared = context.broadcast(conf);
          // The pieces go with the closure: Kryo may serialize partitions, and takes no records.
          return context
              .parallelize(
                  new ArrayList<>(IntStream.range(0, pieces.size()).boxed().toList()), partitions)
              .flatMap(
                  i ->
                      rows(pieces.get(i), format, new TensorReader(files, shared.value().value())));
        };
    return new PlanOperator("Mc2.readWeights", pattern, run, files).source(spark, format.schema());
  }

  private static Pattern compile(String pattern) {
    String[] parts = pattern.split(Pattern.quote(GROUP), -1);
    require(parts.length <= 2, "pattern is '%s'; expected %s at most once.", pattern, GROUP);
    return Pattern.compile(
        Stream.of(parts).map(Pattern::quote).collect(Collectors.joining("([^.]+)")));
  }

  private static Map<String, StoredTensor> matching(
      Checkpoint checkpoint, Pattern names, String pattern) {
    Map<String, StoredTensor> groups = new TreeMap<>(Checkpoint.NUMERIC_ORDER);
    for (StoredTensor tensor : checkpoint.tensors()) {
      Matcher match = names.matcher(tensor.name());
      if (match.matches() && match.groupCount() == 0 && tensor.shape().length == 3) {
        // The experts are fused into one tensor, [group, out, in]. type() checks its size.
        tensor.type();
        require(
            tensor.bytes() > 0,
            "Tensor '%s' is empty; expected a matrix for each group.",
            tensor.name());
        for (int group = 0; group < tensor.shape()[0]; group++) {
          groups.put(String.valueOf(group), tensor.get(group));
        }
      } else if (match.matches()) {
        groups.put(match.groupCount() == 1 ? match.group(1) : "0", tensor);
      }
    }
    if (groups.isEmpty()) {
      Stream<String> patterns =
          checkpoint.names().map(name -> name.replaceAll("\\.\\d+\\.", ".N."));
      List<String> kinds = patterns.distinct().sorted().toList();
      throw Checks.badArgument(
          "pattern is '%s', which matches no tensor in %s; expected names like %s%s, where N is a number.",
          pattern,
          checkpoint.location(),
          kinds.subList(0, Math.min(NAMES_LISTED, kinds.size())),
          kinds.size() > NAMES_LISTED ? " and more" : "");
    }
    return groups;
  }

  private static void addPieces(
      StoredTensor tensor, String group, int dimensions, List<Piece> pieces) {
    long[] shape = tensor.shape();
    tensor.type();
    require(
        (shape.length == 1 || shape.length == 2)
            && shape.length == dimensions
            && tensor.bytes() > 0,
        "Tensor '%s' has shape %s; expected the pattern to match only matrices or only vectors, none of them empty, or to name one 3-D tensor without {group}.",
        tensor.name(),
        Arrays.toString(shape));
    long columns = shape[shape.length - 1];
    long step = dimensions == 1 ? columns : Math.max(1, PIECE_ELEMENTS / shape[0]);
    for (long from = 0; from < columns; from += step) {
      pieces.add(new Piece(tensor, group, (int) from, (int) Math.min(columns, from + step)));
    }
  }

  private static Iterator<InternalRow> rows(Piece piece, TableFormat format, TensorReader reader)
      throws IOException {
    Tensor block;
    try (reader) {
      block = reader.readColumns(piece.tensor(), piece.from(), piece.to());
    }
    Tensor vectors = format.matrices() ? Tensors.transposed(block) : block;
    Object group =
        format.numbered()
            ? (Object) Integer.valueOf(piece.group())
            : UTF8String.fromString(piece.group());
    var toUnsafe =
        UnsafeRows.select(format.schema(), IntStream.range(0, format.schema().size()).toArray());
    return transform(
        IntStream.range(0, Tensors.rows(vectors)).iterator(),
        i -> {
          Object values =
              VectorColumn.write(Span.of(vectors.slice(i, i + 1)).copyAs(format.type()));
          return toUnsafe.apply(
              new GenericInternalRow(
                  format.matrices()
                      ? new Object[] {group, piece.from() + i, values}
                      : new Object[] {group, values}));
        });
  }
}
