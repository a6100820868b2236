package io.sparkcollectives.examples;

import static io.sparkcollectives.examples.Examples.print;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.examples.input.Sample;
import io.sparkcollectives.examples.input.SampleSet;
import java.io.IOException;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.io.IOUtils;
import org.apache.commons.math3.util.MathArrays;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** The default job: classifies handwritten digits with two models, and prints their accuracy. */
final class Digits {
  static final int RANKS = 4;
  static final int PIXELS = 64;
  static final int CLASSES = 10;

  /** The later rows are held out, as they were when the mixture of experts was trained. */
  private static final int TRAINING_ROWS = 1437;

  private static final String MODEL = "digits-moe.safetensors";

  private Digits() {}

  static void run(SparkSession spark) throws IOException {
    List<Row> rows = rows();
    Dataset<Row> digits =
        spark.createDataFrame(rows, StructType.fromDDL("id int, label int, x array<float>"));
    print("%,d digits, Spark %s", rows.size(), spark.version());

    print(
        "%n1. Training a softmax classifier on %d ranks: %d iterations in one stage, one allReduce each",
        RANKS, Softmax.ITERATIONS);
    long started = System.nanoTime();
    Softmax model = Softmax.train(digits.where("id < " + TRAINING_ROWS));
    for (int i = 0; i < Softmax.ITERATIONS; i += Softmax.ITERATIONS / 5) {
      print("   iteration %3d: loss %.4f", i, model.losses()[i]);
    }
    var scores = digits.collectAsList().stream().map(Softmax::pixels).map(model::scores).toList();
    printAccuracy(rows, scores);
    print(
        "   %.1f s in all, %.2f ms an iteration",
        secondsSince(started), model.nanosPerIteration() / 1e6);

    print(
        "%n2. Scoring with a mixture of 8 experts: w1 and w3 on %d ranks, w2 on a 2 x 2 mesh",
        RANKS);
    print("   matmul engine: %s", MixtureOfExperts.engine(spark));
    MixtureOfExperts experts = new MixtureOfExperts(spark, distributeCheckpoint(spark));
    score(rows, () -> experts.byHand(digits));
    print("%n3. The same block in one call, Mc2.moe, on a 2 x 2 mesh");
    score(rows, () -> experts.inOneCall(digits));
  }

  private static void score(List<Row> rows, Supplier<List<double[]>> model) throws IOException {
    long started = System.nanoTime();
    List<double[]> logits = model.get();
    printAccuracy(rows, logits);
    print(
        "   largest difference from Hugging Face's logits: %.1e",
        largestDifference(logits, readTable("digits-moe-logits.csv", 0)));
    print("   %.1f s in all", secondsSince(started));
  }

  /** Returns the digits as the other jobs' built-in input, with pixels from 0 to 16. */
  static SampleSet samples(SparkSession spark) throws IOException {
    List<Sample> all =
        readTable("digits.csv", 1).stream()
            .map(line -> new Sample(line[0], "", null, Arrays.copyOfRange(line, 1, line.length)))
            .toList();
    return SampleSet.load(new JavaSparkContext(spark.sparkContext()).parallelize(all, RANKS));
  }

  private static void printAccuracy(List<Row> rows, List<double[]> scores) {
    int[] right =
        IntStream.range(0, rows.size())
            .filter(i -> Vectors.dense(scores.get(i)).argmax() == rows.get(i).getInt(1))
            .toArray();
    long heldOut = Arrays.stream(right).filter(i -> i >= TRAINING_ROWS).count();
    print(
        "   right: %,d of %,d (%.1f%%); of the %d held out: %d",
        right.length,
        rows.size(),
        100.0 * right.length / rows.size(),
        rows.size() - TRAINING_ROWS,
        heldOut);
  }

  private static double largestDifference(List<double[]> found, List<double[]> expected) {
    return IntStream.range(0, expected.size())
        .mapToDouble(i -> MathArrays.distanceInf(found.get(i), expected.get(i)))
        .max()
        .orElseThrow();
  }

  private static List<Row> rows() throws IOException {
    List<Row> rows = new ArrayList<>();
    for (double[] line : readTable("digits.csv", 1)) {
      rows.add(
          RowFactory.create(
              rows.size(),
              (int) line[0],
              Arrays.stream(line).skip(1).mapToObj(pixel -> (float) pixel / 16).toArray()));
    }
    return rows;
  }

  private static List<double[]> readTable(String name, int headerLines) throws IOException {
    return IOUtils.toString(resource(name), StandardCharsets.UTF_8)
        .lines()
        .skip(headerLines)
        .map(line -> Stream.of(line.split(",")).mapToDouble(Double::parseDouble).toArray())
        .toList();
  }

  /** The model is inside the jar, so it is unpacked here and sent to the executors. */
  private static String distributeCheckpoint(SparkSession spark) throws IOException {
    Path folder = Files.createTempDirectory("digits");
    folder.toFile().deleteOnExit();
    for (String name : List.of("config.json", MODEL)) {
      Files.write(folder.resolve(name), IOUtils.toByteArray(resource(name)))
          .toFile()
          .deleteOnExit();
    }
    String model = folder.resolve(MODEL).toUri().toString();
    spark.sparkContext().addFile(model);
    return model;
  }

  private static URL resource(String name) {
    return requireNonNull(Digits.class.getResource("/digits/" + name), name);
  }

  private static double secondsSince(long nanoTime) {
    return (System.nanoTime() - nanoTime) / 1e9;
  }
}
