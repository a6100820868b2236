package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.SqlExtensions;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests which copy of a file is read. Deleting a file between the call and the action makes it one
 * that only the driver has.
 */
class CheckpointTest {
  private static final String CHANGED = "is not the file that the driver saw";

  /** The floats of a tensor that spans many blocks of checksums. */
  private static final int LARGE = 17 << 20;

  private static SparkSession spark;
  @TempDir Path folder;

  @BeforeAll
  static void start() {
    spark = Sparks.start("local-cluster[1,2,1024]");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private Path save(String name, Map<String, Tensor> tensors) throws IOException {
    Files.createDirectories(folder.resolve(name).getParent());
    return Checkpoints.write(folder.resolve(name), "F32", tensors);
  }

  private Path save(String name, float value) throws IOException {
    return save(name, Map.of("b", Tensor.of(new float[] {value})));
  }

  private Path saveLarge(String name, float value, float others) throws IOException {
    float[] rest = new float[LARGE];
    Arrays.fill(rest, others);
    return save(
        name,
        Map.of(
            "b",
            Tensor.of(new float[] {value}),
            "a",
            Tensor.of(rest),
            "c",
            Tensor.of(new float[50_000])));
  }

  private static Dataset<Row> read(Object path) {
    return Mc2.readWeights(spark, path.toString(), "b");
  }

  private static double value(Dataset<Row> bias) {
    return Sparks.values(bias.first(), "values").get(0);
  }

  private static void send(Path file) {
    spark.sparkContext().addFile(file.toString());
    // The executor must fetch it before a test deletes it. Spark 4 does so only for an RDD's job.
    Sparks.numbers(spark, 1, 1).count();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aSentFileOfTheSameNameLengthAndHeaderIsNotTakenForAnother(boolean large) throws IOException {
    String name = "same-" + large + ".safetensors";
    Path base = large ? saveLarge("base/" + name, 1, 0) : save("base/" + name, 1);
    Path tuned = large ? saveLarge("tuned/" + name, 2, 0) : save("tuned/" + name, 2);
    send(base);
    assertThat(value(read(tuned))).isEqualTo(2);
    Dataset<Row> ofBase = read(base);
    Dataset<Row> ofTuned = read(tuned);
    Files.delete(base);
    Files.delete(tuned);
    assertThat(value(ofBase)).isEqualTo(1);
    assertThatThrownBy(ofTuned::collect)
        .hasMessageContainingAll(tuned + " is not on this executor", "is another file");
  }

  @Test
  void aSentFileIsUsedWhereAHostHasAnotherAtItsPath() throws IOException {
    Path file = save("stale.safetensors", 1);
    send(file);
    Dataset<Row> bias = read(file);
    save("stale.safetensors", 2);
    assertThat(value(bias)).isEqualTo(1);
  }

  @Test
  void aSentFileIsFoundByItsBareNameAndSoAreItsShards() throws IOException {
    send(save("here/bare-1.safetensors", 4));
    send(index("there/bare.index.json", "{'b': 'bare-1.safetensors'}"));
    assertThat(value(read("bare-1.safetensors"))).isEqualTo(4);
    assertThat(value(read("bare.index.json"))).isEqualTo(4);
  }

  @ParameterizedTest
  @CsvSource({
    "longer, 'bytes, not'",
    "renamed, another header",
    "values, other values",
    "cut, 'bytes, not'"
  })
  void aFileThatChangesAfterTheCallIsRefused(String change, String reason) throws IOException {
    Path file = save("model.safetensors", 3);
    Dataset<Row> bias = read(file);
    Tensor three = Tensor.of(new float[] {3});
    switch (change) {
      case "longer" -> save("model.safetensors", Map.of("a", three, "b", three));
      case "renamed" -> save("model.safetensors", Map.of("c", three));
      case "values" -> save("model.safetensors", 4);
      default -> {
        try (RandomAccessFile open = new RandomAccessFile(file.toFile(), "rw")) {
          open.setLength(open.length() - 1);
        }
      }
    }
    assertThatThrownBy(bias::collect).hasMessageContainingAll(file + " " + CHANGED, reason);
  }

  @Test
  void aBlockThatChangesAfterTheCallIsRefused() throws IOException {
    Path saved = Sparks.ROOT.resolve("tests/cluster/src/test/resources/transformers/mixtral");
    Path file = Files.copy(saved.resolve("model.safetensors"), folder.resolve("model.safetensors"));
    Dataset<Row> result =
        Mc2.moe(file.toString(), "model.layers.0.block_sparse_moe")
            .topK(2)
            .mesh(2, 1)
            .transform(spark.sql("SELECT array_repeat(1, 8) AS x"));
    byte[] bytes = Files.readAllBytes(file);
    bytes[bytes.length - 1]++;
    Files.write(file, bytes);
    assertThatThrownBy(result::collect).hasMessageContaining(file + " " + CHANGED);
  }

  @Test
  void eachHostMayHaveItsOwnCopyOfALargeFileButNotAnotherModel() throws IOException {
    Path file = saveLarge("model.safetensors", 1, 5);
    Dataset<Row> bias = read(file);
    Files.setLastModifiedTime(file, FileTime.fromMillis(1000));
    assertThat(value(bias)).isEqualTo(1);
    saveLarge("model.safetensors", 2, 6);
    assertThatThrownBy(bias::collect).hasMessageContainingAll(CHANGED, "other values");
  }

  @Test
  void oneValueOfALargeFileTellsItFromAnotherWhateverItsTime() throws Exception {
    Path file = saveLarge("model.safetensors", 1, 5);
    FileTime saved = Files.getLastModifiedTime(file);
    // Checksums are cached only for a file that is old enough.
    Thread.sleep(2100);
    Dataset<Row> bias = read(file);
    assertThat(value(bias)).isEqualTo(1);
    saveLarge("model.safetensors", 2, 5);
    Files.setLastModifiedTime(file, saved);
    assertThatThrownBy(bias::collect).hasMessageContainingAll(CHANGED, "other values");
    assertThat(value(read(file))).isEqualTo(2);
  }

  @Test
  void aBareNameThatMayMeanTwoFilesIsRefused() throws IOException {
    Path sent = save("twice.safetensors", 1);
    send(sent);
    Path here = Files.copy(sent, Path.of("twice.safetensors").toAbsolutePath());
    try {
      assertThat(value(read("twice.safetensors"))).isEqualTo(1);
      Checkpoints.write(here, "F32", Map.of("b", Tensor.of(new float[] {2})));
      assertThatIllegalArgumentException()
          .isThrownBy(() -> read("twice.safetensors"))
          .withMessageContainingAll(here.toString(), "sent with --files");
    } finally {
      Files.delete(here);
    }
  }

  @Test
  void aCachedQueryDoesNotHideAFileThatWasSavedAgain() throws IOException {
    String query = "SELECT * FROM read_weights('" + save("model.safetensors", 1) + "', 'b')";
    SqlExtensions.register(spark);
    assertThat(value(spark.sql(query).cache())).isEqualTo(1);
    assertThat(Plans.text(spark.sql(query))).contains("InMemoryTableScan");
    save("model.safetensors", 2);
    assertThat(value(spark.sql(query))).isEqualTo(2);
  }

  @Test
  void fusedExpertsAreAGroupEach() throws IOException {
    Path file =
        save(
            "model.safetensors",
            Map.of("w", Tensor.of(new float[] {1, 2, 3, 4, 5, 6, 7, 8}, 2, 2, 2)));
    assertThat(Mc2.readWeights(spark, file.toString(), "w").collectAsList())
        .map(row -> row.get(0) + " " + row.get(1) + " " + Sparks.values(row, "values"))
        .containsExactly("0 0 [1.0, 3.0]", "0 1 [2.0, 4.0]", "1 0 [5.0, 7.0]", "1 1 [6.0, 8.0]");
  }

  private Path index(String name, String map) throws IOException {
    Files.createDirectories(folder.resolve(name).getParent());
    return Files.writeString(
        folder.resolve(name), ("{'weight_map': " + map + "}").replace('\'', '"'));
  }

  @Test
  void aFolderWithShardsAndASingleFileIsRefused() throws IOException {
    Path shard = save("model-1.safetensors", 1);
    Path index = index("model.safetensors.index.json", "{'b': 'model-1.safetensors'}");
    Path single = save("model.safetensors", 2);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(folder))
        .withMessageContainingAll("both model.safetensors and", "model.safetensors.index.json");
    assertThat(value(read(index))).isEqualTo(1);
    assertThat(value(read(single))).isEqualTo(2);
    Files.delete(shard);
    assertThat(value(read(folder))).isEqualTo(2);
    index("model.safetensors.index.json", "{'b': 'model.safetensors'}");
    assertThat(Warnings.during(() -> assertThat(value(read(folder))).isEqualTo(2))).isEmpty();
  }

  @Test
  void onlyTheShardsOfTheWantedTensorsAreNeeded() throws IOException {
    save("1.safetensors", 7);
    Files.writeString(folder.resolve("3.safetensors"), "version https://git-lfs");
    index(
        "model.safetensors.index.json",
        "{'b': '1.safetensors', 'w.0': '2.safetensors', 'c': '3.safetensors', 'd': '1.safetensors'}");
    assertThat(value(read(folder))).isEqualTo(7);
    Map.of(
            "w.{group}", "lacks the shards [2.safetensors]",
            "c", "3.safetensors is not a valid safetensors file: it is a Git LFS pointer",
            "d", "has tensor 'd' in 1.safetensors, which lacks it",
            "e", "expected names like [b, c, d, w.0]")
        .forEach(
            (pattern, message) ->
                assertThatIllegalArgumentException()
                    .isThrownBy(() -> Mc2.readWeights(spark, folder.toString(), pattern))
                    .withMessageContaining(message));
  }

  @Test
  void theAttributeFilesOfMacOsAreLeftOut() throws IOException {
    save("model.safetensors", 5);
    Files.write(folder.resolve("._model.safetensors"), new byte[4096]);
    assertThat(value(read(folder))).isEqualTo(5);
  }

  @ParameterizedTest
  @ValueSource(strings = {"step:100", "my model", "100%", "a%20b", "[final] #2?"})
  void namesMayHoldAnyCharacter(String name) throws IOException {
    Path file = save(name + "/" + name + ".safetensors", 6);
    for (Object path : List.of(file, file.toUri(), file.getParent(), file.getParent().toUri())) {
      assertThat(value(read(path))).as("%s", path).isEqualTo(6);
    }
    index(name + "/model.safetensors.index.json", "{'b': '" + name + ".safetensors'}");
    assertThat(value(read(file.getParent()))).isEqualTo(6);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(name + ".safetensors"))
        .withMessageContaining("does not exist");
  }
}
