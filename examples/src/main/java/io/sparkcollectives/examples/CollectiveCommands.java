package io.sparkcollectives.examples;

import static io.sparkcollectives.examples.Examples.print;

import io.sparkcollectives.examples.input.BadInputException;
import io.sparkcollectives.examples.input.Generated;
import io.sparkcollectives.examples.input.InputOptions.LabelType;
import io.sparkcollectives.examples.input.SampleSet;
import io.sparkcollectives.examples.jobs.BestSplit;
import io.sparkcollectives.examples.jobs.Bloom;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.OutputStream;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.sketch.BloomFilter;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The commands whose jobs call the collectives themselves. */
final class CollectiveCommands {
  private CollectiveCommands() {}

  @Command(name = "split", description = "The best first split of a boosted regression tree.")
  static final class SplitCommand extends JobCommand {
    @Option(names = "--bins", paramLabel = "N", description = "The bins of each feature.")
    int bins = 255;

    SplitCommand() {
      super(LabelType.NUMBER);
    }

    @Override
    void checkOptions() {
      check(bins >= 2, "--bins must be 2 or more");
    }

    @Override
    void run(SparkSession spark, SampleSet samples, int ranks) {
      BestSplit.TreeSplit split = new BestSplit(bins).find(samples, ranks);
      if (split.feature() < 0) {
        throw new BadInputException(
            "No split lowers the error; expected labels and features that vary.");
      }
      int feature = split.feature() + 1;
      print(
          "feature %d <= %.8g: %,d rows left, %,d right, gain %.8g",
          feature, split.threshold(), split.left(), split.right(), split.gain());
      String schema = "feature int, threshold double, gain double, left_rows long, right_rows long";
      Row row =
          RowFactory.create(feature, split.threshold(), split.gain(), split.left(), split.right());
      writeTable(spark, schema, 1, i -> row);
    }
  }

  @Command(name = "bloom", description = "A Bloom filter of a column, for BloomFilter.readFrom.")
  static final class BloomCommand extends JobCommand {
    @Option(names = "--rate", paramLabel = "X", description = "The rate of false positives.")
    double rate = 0.01;

    BloomCommand() {
      super(LabelType.KEY);
    }

    @Override
    void checkOptions() {
      check(0 < rate && rate < 1, "--rate must be between 0 and 1");
    }

    @Override
    SampleSet builtInInput(SparkSession spark) {
      return Generated.keys(spark, 100_000, 4);
    }

    @Override
    void run(SparkSession spark, SampleSet samples, int ranks) throws IOException {
      byte[] bytes = new Bloom(rate).build(samples, ranks);
      BloomFilter filter = BloomFilter.readFrom(new ByteArrayInputStream(bytes));
      print(
          "%,d of %,d bits are set; %.4f of other keys will seem to be there",
          filter.cardinality(), filter.bitSize(), filter.expectedFpp());
      if (output != null) {
        Path file = new Path(output);
        try (OutputStream out =
            file.getFileSystem(spark.sparkContext().hadoopConfiguration()).create(file, false)) {
          out.write(bytes);
        }
      }
    }
  }
}
