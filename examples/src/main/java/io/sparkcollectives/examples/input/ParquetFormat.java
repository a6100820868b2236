package io.sparkcollectives.examples.input;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.examples.input.InputOptions.LabelType;
import java.io.IOException;
import java.io.InputStream;
import java.io.Serializable;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.parquet.hadoop.ParquetFileReader;
import org.apache.parquet.hadoop.ParquetFileWriter;
import org.apache.parquet.hadoop.util.HadoopInputFile;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.ArrayType;
import org.jspecify.annotations.Nullable;

/** Parquet with one vector or array column of features, or with one number in each column. */
record ParquetFormat(List<String> names, int label, int[] features, InputOptions options)
    implements Serializable {
  static boolean matches(InputPath input) throws IOException {
    try (InputStream in = input.path.getFileSystem(input.conf).open(input.firstFile())) {
      return Arrays.equals(in.readNBytes(4), ParquetFileWriter.MAGIC);
    }
  }

  static SampleSet read(SparkSession spark, InputPath input, InputOptions options)
      throws IOException {
    Dataset<Row> table = spark.read().options(input.readerOptions).parquet(input.path.toString());
    List<String> names = List.of(table.columns());
    ColumnSelection columns;
    try {
      columns = ColumnSelection.of(names, pandasIndexes(input), options);
    } catch (BadInputException e) {
      throw new BadInputException("%s: %s.", input.path, e.getMessage());
    }
    // As in MLlib, a column with this name holds all features.
    int vectors = options.labelType == LabelType.KEY ? -1 : ColumnSelection.find(names, "features");
    int[] features = vectors < 0 ? columns.features() : new int[] {vectors};
    ParquetFormat format = new ParquetFormat(names, columns.label(), features, options);
    Dataset<Row> located = table.selectExpr("*", "_metadata.file_path", "_metadata.row_index + 1");
    return SampleSet.load(located.toJavaRDD().map(format::sampleOrError));
  }

  private static Set<String> pandasIndexes(InputPath input) throws IOException {
    Set<String> names = new HashSet<>();
    try (var in = ParquetFileReader.open(HadoopInputFile.fromPath(input.firstFile(), input.conf))) {
      String json = in.getFileMetaData().getKeyValueMetaData().getOrDefault("pandas", "{}");
      new ObjectMapper().readTree(json).path("index_columns").forEach(c -> names.add(c.asText()));
    }
    return names;
  }

  /** The row ends with its file's path and its number in that file, for the error to name. */
  private Sample sampleOrError(Row row) {
    try {
      return sample(row);
    } catch (BadInputException e) {
      throw new BadInputException(
          "%s, row %s: %s.", row.get(names.size()), row.get(names.size() + 1), e.getMessage());
    }
  }

  private Sample sample(Row row) {
    String labelText = label < 0 || row.isNullAt(label) ? "" : row.get(label).toString();
    DoubleStream.Builder values = DoubleStream.builder();
    int[] indices = null;
    for (int column : features) {
      Object cell = row.get(column);
      if (cell instanceof SparseVector sparse && features.length == 1) {
        // A last entry of 0 keeps the vector's length.
        IntStream last = IntStream.of(sparse.size() - 1).filter(index -> index >= 0);
        indices = IntStream.concat(IntStream.of(sparse.indices()), last).distinct().toArray();
        DoubleStream.of(Arrays.copyOf(sparse.values(), indices.length))
            .forEach(value -> values.add(finite(value, column)));
      } else if (cell instanceof Vector vector) {
        DoubleStream.of(vector.toArray()).forEach(value -> values.add(finite(value, column)));
      } else if (cell != null && row.schema().fields()[column].dataType() instanceof ArrayType) {
        row.getList(column).forEach(value -> values.add(finite(value, column)));
      } else {
        values.add(finite(cell, column));
      }
    }
    return Labels.sample(options, labelText, DecimalMark.POINT, indices, values.build().toArray());
  }

  private double finite(@Nullable Object cell, int column) {
    if (cell instanceof Boolean flag) {
      return flag ? 1 : 0;
    } else if (cell instanceof Number number && Double.isFinite(number.doubleValue())) {
      return number.doubleValue();
    }
    throw BadInputException.inCell(names.get(column), String.valueOf(cell), "a number");
  }
}
