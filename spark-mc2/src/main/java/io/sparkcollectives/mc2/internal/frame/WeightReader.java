package io.sparkcollectives.mc2.internal.frame;

import static com.google.common.collect.Iterators.transform;
import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.checkpoint.Checkpoint;
import io.sparkcollectives.mc2.internal.checkpoint.StoredFile;
import io.sparkcollectives.mc2.internal.checkpoint.StoredTensor;
import io.sparkcollectives.mc2.internal.checkpoint.TensorReader;
import io.sparkcollectives.spi.Tensors;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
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
import org.apache.spark.util.SerializableConfiguration;

/**
 * The tensors of a checkpoint as a DataFrame of weights or biases. The driver reads only headers.
 */
public final class WeightReader {
  private static final String GROUP = "{group}";

  /** What one task holds at once. */
  private static final long PIECE_ELEMENTS = 1 << 23;

  private static final int NAMES_LISTED = 20;

  /** Some input indices of one matrix, or all of one vector. */
  private record Piece(StoredTensor tensor, String group, int from, int to)
      implements Serializable {}

  private record Form(boolean matrices, boolean numbered, ElementType type)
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
    Configuration conf = Frames.hadoopConf(spark);
    Pattern names = compile(pattern);
    Checkpoint checkpoint = Checkpoint.open(spark, path, names.asMatchPredicate());
    Map<String, StoredTensor> groups = matching(checkpoint, names, pattern);
    int dimensions = groups.values().iterator().next().shape().length;
    List<Piece> pieces = new ArrayList<>();
    groups.forEach((group, tensor) -> cut(tensor, group, dimensions, pieces));
    Map<String, StoredFile> files = checkpoint.filesOf(groups.values());
    Form form =
        new Form(
            dimensions == 2,
            groups.keySet().stream().allMatch(group -> group.matches("0|[1-9]\\d{0,8}")),
            groups.values().stream().anyMatch(tensor -> tensor.type() == ElementType.FLOAT64)
                ? ElementType.FLOAT64
                : ElementType.FLOAT32);
    return new PlanOperator(
            "Mc2.readWeights",
            pattern,
            query ->
                RowChunks.unpack(
                    chunks(spark, conf, pieces, form, files, groups), form.schema().size()))
        .withVersion(files)
        .source(spark, form.schema());
  }

  private static JavaRDD<byte[]> chunks(
      SparkSession spark,
      Configuration conf,
      List<Piece> pieces,
      Form form,
      Map<String, StoredFile> files,
      Map<String, StoredTensor> groups) {
    JavaSparkContext context = new JavaSparkContext(spark.sparkContext());
    Broadcast<SerializableConfiguration> shared =
        context.broadcast(new SerializableConfiguration(conf));
    long bytes = groups.values().stream().mapToLong(StoredTensor::bytes).sum();
    int partitions = (int) Math.min(pieces.size(), 1 + bytes / PIECE_ELEMENTS);
    // The pieces go with the closure, because Kryo may serialize partitions and takes no records.
    return context
        .parallelize(
            new ArrayList<>(IntStream.range(0, pieces.size()).boxed().toList()), partitions)
        .flatMap(
            piece ->
                RowChunks.pack(
                    rows(pieces.get(piece), form, new TensorReader(files, shared.value().value())),
                    form.schema()));
  }

  private static Pattern compile(String pattern) {
    String[] parts = pattern.split(Pattern.quote(GROUP), -1);
    require(parts.length <= 2, "pattern is '%s'; expected %s at most once.", pattern, GROUP);
    return Pattern.compile(
        Stream.of(parts).map(Pattern::quote).collect(Collectors.joining("([^.]+)")));
  }

  private static Map<String, StoredTensor> matching(
      Checkpoint checkpoint, Pattern names, String pattern) {
    Map<String, StoredTensor> groups = new TreeMap<>(GroupColumn.ORDER);
    for (StoredTensor tensor : checkpoint.tensors()) {
      Matcher match = names.matcher(tensor.name());
      if (match.matches() && match.groupCount() == 0 && tensor.shape().length == 3) {
        // Experts that are fused into one tensor, [group, out, in]. The type checks its size.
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
      List<String> kinds =
          checkpoint
              .names()
              .map(name -> name.replaceAll("\\.\\d+\\.", ".N."))
              .distinct()
              .sorted()
              .toList();
      throw Checks.badArgument(
          "pattern is '%s', which matches no tensor in %s; expected names like %s%s, where N is a number.",
          pattern,
          checkpoint.location(),
          kinds.subList(0, Math.min(NAMES_LISTED, kinds.size())),
          kinds.size() > NAMES_LISTED ? " and more" : "");
    }
    return groups;
  }

  private static void cut(StoredTensor tensor, String group, int dimensions, List<Piece> pieces) {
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

  private static Iterator<InternalRow> rows(Piece piece, Form form, TensorReader reader)
      throws IOException {
    Tensor block;
    try (reader) {
      block = reader.readColumns(piece.tensor(), piece.from(), piece.to());
    }
    Tensor vectors = form.matrices() ? Tensors.transposed(block) : block;
    Object group =
        form.numbered()
            ? (Object) Integer.valueOf(piece.group())
            : org.apache.spark.unsafe.types.UTF8String.fromString(piece.group());
    return transform(
        IntStream.range(0, Tensors.rows(vectors)).iterator(),
        i -> {
          Object values = VectorColumn.write(Span.of(vectors.slice(i, i + 1)).copyAs(form.type()));
          return new GenericInternalRow(
              form.matrices()
                  ? new Object[] {group, piece.from() + i, values}
                  : new Object[] {group, values});
        });
  }
}
