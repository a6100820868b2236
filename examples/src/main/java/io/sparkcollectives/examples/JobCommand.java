package io.sparkcollectives.examples;

import static io.sparkcollectives.examples.Examples.print;

import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.examples.input.BadInputException;
import io.sparkcollectives.examples.input.InputOptions;
import io.sparkcollectives.examples.input.InputOptions.LabelType;
import io.sparkcollectives.examples.input.InputReader;
import io.sparkcollectives.examples.input.SampleSet;
import java.io.IOException;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.Function;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ParentCommand;
import picocli.CommandLine.Spec;

/** A command that reads an input, runs a job on it, and may write the result. */
@Command(showDefaultValues = true)
@SuppressWarnings("NullAway.Init") // picocli fills the fields.
abstract class JobCommand implements Callable<Integer> {
  /** The slots that a job asks of a cluster with dynamic allocation, without {@code --ranks}. */
  private static final int DYNAMIC_RANKS = 16;

  private static final int OUTPUT_ROWS_PER_TASK = 1 << 20;

  @ParentCommand Examples examples;
  @Spec CommandSpec spec;
  @Mixin final InputOptions inputOptions;

  @Option(
      names = "--input",
      paramLabel = "PATH",
      description = "A file or folder of Parquet, LIBSVM or CSV. By default built-in data.")
  @Nullable String input;

  @Option(names = "--output", paramLabel = "PATH", description = "A new path for the result.")
  @Nullable String output;

  @Option(
      names = "--ranks",
      paramLabel = "N",
      description =
          "By default one a slot. A dynamic cluster first grows to " + DYNAMIC_RANKS + ".")
  @Nullable Integer givenRanks;

  JobCommand(LabelType labelType) {
    this.inputOptions = new InputOptions(labelType);
  }

  abstract void checkOptions();

  abstract void run(SparkSession spark, SampleSet samples, int ranks) throws IOException;

  SampleSet builtInInput(SparkSession spark) throws IOException {
    return Digits.samples(spark);
  }

  @Override
  public Integer call() throws IOException {
    Character decimal = inputOptions.decimal;
    check(decimal == null || decimal == '.' || decimal == ',', "--decimal must be '.' or ','");
    check(givenRanks == null || givenRanks >= 1, "--ranks must be 1 or more");
    checkOptions();
    int slots = givenRanks != null ? givenRanks : Runtime.getRuntime().availableProcessors();
    return examples.runOnSpark(slots, this::readAndRun);
  }

  private void readAndRun(SparkSession spark) throws IOException {
    Configuration conf = spark.sparkContext().hadoopConfiguration();
    if (output != null && new Path(output).getFileSystem(conf).exists(new Path(output))) {
      throw new BadInputException("--output is '%s', which exists; expected a new path.", output);
    }
    SampleSet samples =
        input == null
            ? builtInInput(spark)
            : InputReader.read(spark, input, inputOptions, System.out::println);
    int ranks = givenRanks != null ? givenRanks : slots(spark);
    if (inputOptions.labelType == LabelType.KEY) {
      print("%,d rows on %d ranks", samples.count(), ranks);
    } else {
      print("%,d rows of %,d features on %d ranks", samples.count(), samples.width(), ranks);
    }
    run(spark, samples, ranks);
    if (output != null) {
      print("Wrote %s", output);
    }
  }

  private static int slots(SparkSession spark) {
    SparkContext context = spark.sparkContext();
    int now =
        context.maxNumConcurrentTasks(context.resourceProfileManager().defaultResourceProfile());
    if (!context.conf().getBoolean("spark.dynamicAllocation.enabled", false)) {
      return Math.max(1, now);
    }
    // A gang without ranks(...) makes the cluster grow towards one slot for each partition.
    int target = Math.max(now, DYNAMIC_RANKS);
    return Collectives.on(spark.range(0, target, 1, target)).run((comm, unused) -> comm.size());
  }

  void check(boolean condition, String message) {
    if (!condition) {
      throw new ParameterException(spec.commandLine(), message);
    }
  }

  /** Writes rows 0 to {@code count - 1} as a folder of CSV files, if there is an output path. */
  void writeTable(SparkSession spark, String schema, long count, Function<Long, Row> row) {
    if (output != null) {
      int tasks = (int) (count / OUTPUT_ROWS_PER_TASK) + 1;
      JavaRDD<Row> rows = spark.range(0, count, 1, tasks).toJavaRDD().map(row);
      spark
          .createDataFrame(rows, StructType.fromDDL(schema))
          .write()
          .option("header", true)
          .csv(output);
    }
  }
}
