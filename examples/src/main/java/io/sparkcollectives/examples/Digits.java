package io.sparkcollectives.examples;

import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.FormatMethod;
import io.sparkcollectives.examples.input.Sample;
import io.sparkcollectives.examples.input.Samples;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** The main job: the data, the two models, and what is printed about them. */
final class Digits {
  static final int RANKS = 4;
  static final int PIXELS = 64;
  static final int CLASSES = 10;

  /** The rest are held out, as they were when the mixture of experts was trained. */
  private static final int TRAINING_ROWS = 1437;

  private static final String MODEL = "digits-moe.safetensors";

  private Digits() {}

  static void run(SparkSession spark) throws IOException {
    List<Row> rows = rows();
    Dataset<Row> digits =
        spark.createDataFrame(rows, StructType.fromDDL("id int, label int, x array<float>"));
    say("%,d digits, Spark %s", rows.size(), spark.version());

    say(
        "%n1. Training a softmax classifier on %d ranks: %d iterations in one stage, one allReduce each",
        RANKS, Softmax.ITERATIONS);
    long started = System.nanoTime();
    Softmax model = Softmax.train(digits.where("id < " + TRAINING_ROWS));
    for (int i = 0; i < Softmax.ITERATIONS; i += Softmax.ITERATIONS / 5) {
      say("   iteration %3d: loss %.4f", i, model.losses()[i]);
    }
    report(
        rows,
        digits.collectAsList().stream().map(row -> model.scores(Softmax.pixels(row))).toList());
    say(
        "   %.1f s in all, %.2f ms an iteration",
        secondsSince(started), model.nanosPerIteration() / 1e6);

    say(
        "%n2. Scoring with a mixture of 8 experts: w1 and w3 on %d ranks, w2 on a 2 x 2 mesh",
        RANKS);
    say("   matmul engine: %s", MixtureOfExperts.engine(spark));
    MixtureOfExperts experts = new MixtureOfExperts(spark, checkpoint(spark));
    score(rows, () -> experts.byHand(digits));
    say("%n3. The same block in one call, Mc2.moe, on a 2 x 2 mesh");
    score(rows, () -> experts.inOneCall(digits));
  }

  private static void score(List<Row> rows, Supplier<List<double[]>> model) throws IOException {
    long started = System.nanoTime();
    List<double[]> logits = model.get();
    report(rows, logits);
    say(
        "   largest difference from Hugging Face's logits: %.1e",
        largestDifference(logits, table("digits-moe-logits.csv", 0)));
    say("   %.1f s in all", secondsSince(started));
  }

  /** The digits as a job's input, with pixels from 0 to 16. */
  static Samples samples(SparkSession spark) throws IOException {
    List<Sample> all =
        table("digits.csv", 1).stream()
            .map(line -> Sample.dense(line[0], Arrays.copyOfRange(line, 1, line.length)))
            .toList();
    return Samples.of(new JavaSparkContext(spark.sparkContext()).parallelize(all, RANKS));
  }

  private static void report(List<Row> rows, List<double[]> scores) {
    int[] right =
        IntStream.range(0, rows.size())
            .filter(i -> best(scores.get(i)) == rows.get(i).getInt(1))
            .toArray();
    long heldOut = Arrays.stream(right).filter(i -> i >= TRAINING_ROWS).count();
    say(
        "   right: %,d of %,d (%.1f%%); of the %d held out: %d",
        right.length,
        rows.size(),
        100.0 * right.length / rows.size(),
        rows.size() - TRAINING_ROWS,
        heldOut);
  }

  private static int best(double[] scores) {
    return IntStream.range(0, CLASSES)
        .reduce((a, b) -> scores[b] > scores[a] ? b : a)
        .orElseThrow();
  }

  private static double largestDifference(List<double[]> found, List<double[]> expected) {
    return IntStream.range(0, expected.size() * CLASSES)
        .mapToDouble(
            i ->
                Math.abs(
                    found.get(i / CLASSES)[i % CLASSES] - expected.get(i / CLASSES)[i % CLASSES]))
        .max()
        .orElseThrow();
  }

  private static List<Row> rows() throws IOException {
    List<Row> rows = new ArrayList<>();
    for (double[] line : table("digits.csv", 1)) {
      rows.add(
          RowFactory.create(
              rows.size(),
              (int) line[0],
              Arrays.stream(line).skip(1).mapToObj(pixel -> (float) pixel / 16).toArray()));
    }
    return rows;
  }

  private static List<double[]> table(String name, int headerLines) throws IOException {
    return new String(resource(name), StandardCharsets.UTF_8)
        .lines()
        .skip(headerLines)
        .map(line -> Stream.of(line.split(",")).mapToDouble(Double::parseDouble).toArray())
        .toList();
  }

  /** The model is inside the jar, so it is unpacked here and sent to the executors. */
  private static String checkpoint(SparkSession spark) throws IOException {
    Path folder = Files.createTempDirectory("digits");
    folder.toFile().deleteOnExit();
    for (String name : List.of("config.json", MODEL)) {
      Files.write(folder.resolve(name), resource(name)).toFile().deleteOnExit();
    }
    String model = folder.resolve(MODEL).toUri().toString();
    spark.sparkContext().addFile(model);
    return model;
  }

  private static byte[] resource(String name) throws IOException {
    try (InputStream in =
        requireNonNull(Digits.class.getResourceAsStream("/digits/" + name), name)) {
      return in.readAllBytes();
    }
  }

  private static double secondsSince(long nanoTime) {
    return (System.nanoTime() - nanoTime) / 1e9;
  }

  @FormatMethod
  private static void say(String format, Object... arguments) {
    System.out.println(String.format(Locale.ROOT, format, arguments));
  }
}
