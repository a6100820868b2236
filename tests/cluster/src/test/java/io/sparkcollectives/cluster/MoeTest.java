package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.SqlExtensions;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.distributed.Mc2;
import io.sparkcollectives.mc2.distributed.Moe;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.commons.lang3.SerializationUtils;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.NullSource;
import org.junit.jupiter.params.provider.ValueSource;

class MoeTest {
  private static final Path DIGITS = Sparks.ROOT.resolve("examples/src/main/resources/digits");
  private static final String PREFIX = "model.layers.0.mlp";
  private static final List<String> MIXTRAL = List.of("w1", "w3", "w2");
  private static final List<String> OLMOE = List.of("gate_proj", "up_proj", "down_proj");
  private static final int EXPERTS = 5;
  private static final int HIDDEN = 7;
  private static SparkSession spark;
  @TempDir Path folder;

  @BeforeAll
  static void start() {
    spark = Sparks.start("local[6]");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @ParameterizedTest
  @CsvSource({"1,1", "2,1", "1,2", "2,2", "3,2"})
  void theDigitsLogitsAreHuggingFaces(int ep, int tp) throws IOException {
    String model = DIGITS.resolve("digits-moe.safetensors").toString();
    Dataset<Row> digits =
        spark
            .read()
            .option("header", true)
            .csv(DIGITS.resolve("digits.csv").toString())
            .selectExpr("0 AS group", "transform(slice(array(*), 2, 64), p -> float(p / 16)) AS x");
    List<Row> rows =
        Mc2.groupedMatMul(Mc2.readWeights(spark, model, "head.weight"))
            .bias(Mc2.readWeights(spark, model, "head.bias"))
            .inputCol("y")
            .outputCol("logits")
            .ranks(1)
            .transform(
                Mc2.moe(model, "moe")
                    .topK(2)
                    .mesh(ep, tp)
                    .option("internal.batchElements", "60000")
                    .transform(digits))
            .collectAsList();
    List<String> expected = Files.readAllLines(DIGITS.resolve("digits-moe-logits.csv"));
    assertThat(rows).hasSameSizeAs(expected);
    for (int i = 0; i < rows.size(); i++) {
      assertThat(array(rows.get(i), "logits"))
          .containsExactly(
              Stream.of(expected.get(i).split(",")).mapToDouble(Double::parseDouble).toArray(),
              within(1e-3));
    }
  }

  private static double[] array(Row row, String column) {
    return Sparks.values(row, column).stream().mapToDouble(v -> v).toArray();
  }

  /** Expert e has 2 + e inner units. */
  private static Map<String, Tensor> block(List<String> names, Tensor router) {
    Map<String, Tensor> tensors = new LinkedHashMap<>(Map.of(PREFIX + ".gate.weight", router));
    for (int e = 0; e < EXPERTS; e++) {
      for (int part = 0; part < 3; part++) {
        tensors.put(PREFIX + ".experts." + e + "." + names.get(part) + ".weight", matrix(e, part));
      }
    }
    return tensors;
  }

  private static Tensor matrix(int e, int part) {
    return Checkpoints.matrix(
        3L * e + part, part == 2 ? HIDDEN : 2 + e, part == 2 ? 2 + e : HIDDEN);
  }

  private static Tensor router() {
    return Checkpoints.matrix(99, EXPERTS, HIDDEN);
  }

  private static Dataset<Row> tokens(int partitions) {
    return spark
        .range(0, 200, 1, partitions)
        .selectExpr(
            "id", "transform(sequence(1, " + HIDDEN + "), i -> hash(id, i) % 16 / 16) AS x");
  }

  private static double[] times(Tensor matrix, double[] x) {
    double[] values = matrix.toDoubleArray();
    return IntStream.range(0, matrix.shape()[0])
        .mapToDouble(
            r ->
                IntStream.range(0, x.length)
                    .mapToDouble(i -> values[r * x.length + i] * x[i])
                    .sum())
        .toArray();
  }

  private static void assertDefinition(
      Dataset<Row> result, Tensor router, int k, boolean normalized, double tolerance) {
    List<Row> rows = result.collectAsList();
    assertThat(rows)
        .map(row -> row.getLong(0))
        .containsExactlyElementsOf(LongStream.range(0, 200).boxed().toList());
    for (Row row : rows) {
      double[] x = array(row, "x");
      double[] scores = times(router, x);
      List<Integer> ranked =
          IntStream.range(0, EXPERTS)
              .boxed()
              .sorted(Comparator.comparingDouble(e -> -scores[e] + 0.0))
              .toList();
      double total =
          ranked.stream()
              .limit(normalized ? k : EXPERTS)
              .mapToDouble(e -> Math.exp(scores[e]))
              .sum();
      double[] y = new double[HIDDEN];
      for (int e : ranked.subList(0, k)) {
        double[] gate = times(matrix(e, 0), x);
        double[] inner = times(matrix(e, 1), x);
        Arrays.setAll(inner, i -> inner[i] * gate[i] / (1 + Math.exp(-gate[i])));
        double[] out = times(matrix(e, 2), inner);
        Arrays.setAll(y, i -> y[i] + Math.exp(scores[e]) / total * out[i]);
      }
      assertThat(array(row, "y")).containsExactly(y, within(tolerance));
    }
  }

  private String write(Map<String, Tensor> tensors, String config) throws IOException {
    Files.deleteIfExists(folder.resolve("config.json"));
    if (config != null) {
      Files.writeString(folder.resolve("config.json"), config.replace('\'', '"'));
    }
    return Checkpoints.write(folder.resolve("model.safetensors"), "F32", tensors).toString();
  }

  @ParameterizedTest
  @CsvSource({
    "F32,FLOAT64,2,3,1e-12",
    "F16,FLOAT16,6,1,1e-2",
    "BF16,BFLOAT16,1,6,5e-2",
    "BF16,FLOAT32,3,1,1e-5"
  })
  void shardedCheckpointsOnMeshesThatDivideNothing(
      String dtype, ElementType type, int ep, int tp, double tolerance) throws IOException {
    Map<String, String> index = new HashMap<>();
    for (int shard = 0; shard < 2; shard++) {
      Map<String, Tensor> some = block(MIXTRAL, router());
      boolean second = shard == 1;
      some.keySet().removeIf(name -> name.contains("w2") == second);
      String file =
          Checkpoints.write(folder.resolve("model-" + shard + ".safetensors"), dtype, some)
              .getFileName()
              .toString();
      some.keySet().forEach(name -> index.put(name, file));
    }
    index.put("model.layers.1.mlp.gate.weight", "not-downloaded.safetensors");
    new ObjectMapper()
        .writeValue(
            folder.resolve("model.safetensors.index.json").toFile(), Map.of("weight_map", index));
    assertDefinition(
        Mc2.moe(folder.toUri().toString(), PREFIX)
            .topK(3)
            .mesh(ep, tp)
            .elementType(type)
            .option("internal.batchElements", "9000")
            .option("internal.tileRows", "7")
            .transform(tokens(4)),
        router(),
        3,
        true,
        tolerance);
  }

  @ParameterizedTest
  @EnumSource(Layout.class)
  void everyLayoutGivesTheDefinition(Layout layout) throws IOException {
    Dataset<Row> result =
        Mc2.moe(write(block(MIXTRAL, router()), null), PREFIX)
            .topK(2)
            .layout(layout)
            .transform(tokens(4));
    assertDefinition(result, router(), 2, true, 1e-5);
    assertThat(Plans.text(result))
        .contains("layout=" + (layout == Layout.AUTO ? Layout.REPLICATED : layout));
  }

  @Test
  void tiesSendAllTokensToTheFirstExpert() throws IOException {
    Tensor flat = Tensor.zeros(ElementType.FLOAT32, EXPERTS, HIDDEN);
    Moe moe =
        Mc2.moe(write(block(MIXTRAL, flat), null), PREFIX)
            .topK(1)
            .mesh(3, 2)
            .option("internal.tileRows", "16");
    assertDefinition(moe.transform(tokens(6)), flat, 1, true, 1e-5);
    assertDefinition(moe.transform(tokens(1)), flat, 1, true, 1e-5);
    assertThat(moe.transform(tokens(2).limit(0)).collectAsList()).isEmpty();
  }

  @Test
  void theConfigurationGivesTheRoutingUnlessOverridden() throws IOException {
    Moe moe =
        Mc2.moe(
            write(
                block(OLMOE, router()),
                "{'model_type': 'olmoe', 'num_experts_per_tok': 3, 'hidden_act': 'silu', 'clip_qkv': Infinity}"),
            PREFIX);
    assertDefinition(moe.transform(tokens(2)), router(), 3, false, 1e-5);
    assertDefinition(moe.topK(2).normalizeTopK(true).transform(tokens(2)), router(), 2, true, 1e-5);
    write(
        block(OLMOE, router()),
        "{'model_type': 'qwen3_moe', 'num_experts_per_tok': 2, 'norm_topk_prob': true}");
    assertDefinition(moe.transform(tokens(2)), router(), 2, true, 1e-5);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "{'model_type': 'phimoe', 'num_experts_per_tok': 2} | model_type 'phimoe', whose router is not supported",
        "{'model_type': 'mixtral', 'hidden_act': 'gelu'} | hidden_act",
        "{'model_type': 'qwen2_moe', 'shared_expert_intermediate_size': 64} | shared experts are not supported",
        "{'scoring_func': 'sigmoid'} | scoring_func",
        "{'num_experts_per_tok': 6} | topK is 6; expected 1 to 5",
        "{'model_type': 'mixtral'} | topK is not given",
        "{'model_type': 'mixtral', 'num_experts_per_tok': 2, 'scale_factor': 4} | unknown keys [scale_factor]",
        "{'model_type': 'mixtral', 'num_experts_per_tok': 2, 'auto_map': {}} | unknown keys [auto_map]",
        "{'num_experts_per_tok': 2, 'intermediate_size_residual': 8} | unknown keys [intermediate_size_residual]",
        "{'num_experts_per_tok': 2, 'llm_config': {'model_type': 'phimoe'}} | unknown keys [llm_config]",
        "{'auto_map': {}, 'text_config': {'model_type': 'mixtral', 'num_experts_per_tok': 2}} | unknown keys [auto_map]",
        "{'model_type': 'aria', 'text_config': {'num_experts_per_tok': 2}} | no model_type in its text_config",
        "{'num_experts_per_tok': 2, 'architectures': ['PhimoeForCausalLM']} | whose router is not known",
        "{'num_experts_per_tok': 2, 'shared_intermediate_size': [8]} | shared experts are not supported",
        "{'num_experts_per_tok': 2, 'num_local_experts': 8} | num_local_experts = 8, but the block's tensors have 5",
        "{'model_type': 'mixtral', 'num_experts_per_tok': 2, 'norm_topk_prob': false} | which transformers ignores",
        "{'model_type': | Cannot read the config.json"
      })
  void otherModelsAreRefused(String config, String message) throws IOException {
    Moe moe = Mc2.moe(write(block(MIXTRAL, router()), config), PREFIX);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> moe.transform(tokens(1)))
        .withMessageContaining(message);
  }

  /** The config has Mixtral-8x7B's keys, and the keys that other releases and tools add. */
  @ParameterizedTest
  @ValueSource(
      strings = {
        """
        {'architectures': ['MixtralForCausalLM'], 'attention_dropout': 0.0, 'bos_token_id': 1,
         'eos_token_id': 2, 'hidden_act': 'silu', 'hidden_size': 7, 'initializer_range': 0.02,
         'intermediate_size': 6, 'max_position_embeddings': 32768, 'model_type': 'mixtral',
         'num_attention_heads': 32, 'num_experts_per_tok': 2, 'num_hidden_layers': 32,
         'num_key_value_heads': 8, 'num_local_experts': 5, 'output_router_logits': false,
         'rms_norm_eps': 1e-05, 'rope_theta': 1000000.0, 'router_aux_loss_coef': 0.02,
         'sliding_window': null, 'tie_word_embeddings': false, 'torch_dtype': 'bfloat16',
         'transformers_version': '4.36.0.dev0', 'use_cache': true, 'vocab_size': 32000}""",
        """
        {'model_type': 'qwen3_moe', 'num_experts_per_tok': 2, 'norm_topk_prob': true,
         'max_window_layers': 48, 'qkv_bias': false, 'rope_scaling': null, 'use_qk_norm': true,
         'shared_expert_intermediate_size': 0, 'unsloth_fixed': true, '_name_or_path': 'base'}""",
        """
        {'model_type': 'minimax', 'num_experts_per_tok': 2, 'attn_type_list': [0, 1],
         'layernorm_mlp_alpha': 3.5, 'postnorm': true, 'rotary_dim': 64,
         'shared_intermediate_size': [0], 'shared_moe_mode': 'sigmoid'}""",
        """
        {'model_type': 'llava', 'vision_config': {}, 'image_token_index': 9,
         'text_config': {'model_type': 'mixtral', 'num_experts_per_tok': 2, 'top_p': 1.0}}"""
      })
  void keysThatLeaveTheBlockAloneAreAccepted(String config) throws IOException {
    Moe moe = Mc2.moe(write(block(MIXTRAL, router()), config), PREFIX);
    assertThat(
            Warnings.during(
                () -> assertDefinition(moe.transform(tokens(1)), router(), 2, true, 1e-5)))
        .isEmpty();
  }

  @ParameterizedTest
  @NullSource
  @ValueSource(strings = "{'num_experts_per_tok': 2}")
  void withoutAModelTypeOnlyMixtralsNamesTellTheRouting(String config) throws IOException {
    assertDefinition(
        Mc2.moe(write(block(MIXTRAL, router()), config), PREFIX).topK(2).transform(tokens(1)),
        router(),
        2,
        true,
        1e-5);
    Moe other = Mc2.moe(write(block(OLMOE, router()), config), PREFIX).topK(2);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> other.transform(tokens(1)))
        .withMessageContainingAll("gate_proj", "normalizeTopK", "config.json");
    assertDefinition(other.normalizeTopK(false).transform(tokens(1)), router(), 2, false, 1e-5);
  }

  @Test
  void phiMoeIsNotTakenForMixtral() throws IOException {
    Map<String, Tensor> tensors = block(MIXTRAL, router());
    tensors.put("model.layers.0.post_attention_layernorm.bias", Tensor.of(new float[HIDDEN]));
    Moe moe = Mc2.moe(write(tensors, null), PREFIX).topK(2);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> moe.transform(tokens(1)))
        .withMessageContainingAll("PhiMoE", "config.json");
  }

  @Test
  void aCachedQueryDoesNotHideAnotherConfiguration() throws IOException {
    SqlExtensions.register(spark);
    tokens(1).createOrReplaceTempView("tokens");
    for (int k : new int[] {1, 2}) {
      String path = write(block(MIXTRAL, router()), "{'num_experts_per_tok': " + k + "}");
      Dataset<Row> result =
          spark.sql("SELECT * FROM moe(TABLE(tokens), '" + path + "', '" + PREFIX + "')");
      assertDefinition(result.cache(), router(), k, true, 1e-5);
    }
    spark.catalog().clearCache();
  }

  /** Transformers wrote each folder, and computed the results in it. */
  @ParameterizedTest
  @CsvSource({
    "mixtral, block_sparse_moe, 1, 1",
    "mixtral-fused, mlp, 2, 2",
    "minimax-fused, mlp, 1, 3",
    "olmoe-fused, mlp, 3, 2",
    "flex_olmo, mlp, 2, 1",
    "qwen3_moe-fused, mlp, 1, 4"
  })
  void modelsAsTransformersSavesThem(String model, String block, int ep, int tp) {
    Path saved = Sparks.ROOT.resolve("tests/cluster/src/test/resources/transformers/" + model);
    List<Row> rows =
        Mc2.moe(saved.toString(), "model.layers.0." + block)
            .mesh(ep, tp)
            .transform(
                spark
                    .read()
                    .schema("x array<float>, expected array<float>")
                    .json(saved + "/tokens.json"))
            .collectAsList();
    assertThat(rows)
        .hasSize(6)
        .allSatisfy(
            row ->
                assertThat(array(row, "y")).containsExactly(array(row, "expected"), within(1e-4)));
  }

  /** The sizes that make one of the two matrices square, and one that makes neither. */
  @ParameterizedTest
  @ValueSource(ints = {4, 8, 3})
  void fusedExpertsStoredTheOtherWayRoundAreRefused(int inner) throws IOException {
    Map<String, Tensor> tensors =
        Map.of(
            PREFIX + ".gate.weight", Checkpoints.matrix(0, 2, 8),
            PREFIX + ".experts.gate_up_proj",
                Checkpoints.matrix(1, 16, 2 * inner).reshape(2, 8, 2 * inner),
            PREFIX + ".experts.down_proj",
                Checkpoints.matrix(2, 2 * inner, 8).reshape(2, inner, 8));
    Moe moe = Mc2.moe(write(tensors, null), PREFIX).topK(2);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> moe.transform(tokens(1)))
        .withMessageContaining("stored [in, out] are not supported");
  }

  /** Local files that tasks fail to open a number of times. */
  public static final class Flaky extends RawLocalFileSystem {
    static final AtomicInteger FAULTS = new AtomicInteger();

    @Override
    public URI getUri() {
      return URI.create("flaky:///");
    }

    @Override
    public FSDataInputStream open(org.apache.hadoop.fs.Path file, int buffer) throws IOException {
      if (TaskContext.get() != null && FAULTS.getAndDecrement() > 0) {
        throw new IOException("Connection reset");
      }
      return super.open(file, buffer);
    }
  }

  @Test
  void errorsOfTheFileSystemAreRetriedButNotForEver() throws IOException {
    spark.conf().set("fs.flaky.impl", Flaky.class.getName());
    String path = "flaky:" + write(block(MIXTRAL, router()), null);
    Moe moe = Mc2.moe(path, PREFIX).topK(2).mesh(2, 1);
    Flaky.FAULTS.set(1);
    assertDefinition(moe.transform(tokens(2)), router(), 2, true, 1e-5);
    assertThat(Flaky.FAULTS).hasNegativeValue();
    Flaky.FAULTS.set(1000);
    assertThatThrownBy(moe.transform(tokens(2))::collect)
        .hasMessageContainingAll("The gang failed 4 times", path + ": Connection reset");
  }

  @Test
  void aClosureMayCaptureTheBuilder() throws IOException {
    Moe moe = Mc2.moe(write(block(MIXTRAL, router()), null), PREFIX).topK(2).mesh(2, 1);
    assertDefinition(SerializationUtils.clone(moe).transform(tokens(2)), router(), 2, true, 1e-5);
  }

  @Test
  void otherTensorsAreRefused() throws IOException {
    Map<String, Consumer<Map<String, Tensor>>> faults = new LinkedHashMap<>();
    faults.put(
        "also has [shared_expert.up_proj.weight]",
        all -> all.put(PREFIX + ".shared_expert.up_proj.weight", router()));
    faults.put(
        "lacks the tensor '" + PREFIX + ".experts.3.w2.weight'",
        all -> all.remove(PREFIX + ".experts.3.w2.weight"));
    faults.put(
        "has shape [5, 7]; expected [7, 2]",
        all -> all.put(PREFIX + ".experts.0.w2.weight", router()));
    for (var fault : faults.entrySet()) {
      Map<String, Tensor> tensors = block(MIXTRAL, router());
      fault.getValue().accept(tensors);
      Moe moe = Mc2.moe(write(tensors, null), PREFIX).topK(2);
      assertThatIllegalArgumentException()
          .isThrownBy(() -> moe.transform(tokens(1)))
          .withMessageContaining(fault.getKey());
    }
    String path = write(block(MIXTRAL, router()), null);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Mc2.moe(path, "model.layers.0").topK(2).transform(tokens(1)))
        .withMessageContaining("expected one of [" + PREFIX + "]");
    assertThatThrownBy(
            () ->
                Mc2.moe(path, PREFIX)
                    .topK(2)
                    .transform(tokens(2).selectExpr("slice(x, 1, 3) AS x"))
                    .collect())
        .hasMessageContaining("holds a vector of length 3; expected 7");
  }
}
