package io.sparkcollectives.mc2.internal.checkpoint;

import static io.sparkcollectives.internal.util.Checks.require;

import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * What the config.json beside a checkpoint says about routing. Models that share their tensors'
 * names route differently, so one that we do not know is refused.
 */
public record ModelConfig(Optional<Integer> topK, boolean normalizeTopK) {
  /** The models whose router is a softmax and a top k, and whether they normalise unless told. */
  private static final Map<String, Boolean> NORMALIZES =
      Map.of(
          "mixtral",
          true,
          "minimax",
          true,
          "olmoe",
          false,
          "flex_olmo",
          false,
          "qwen2_moe",
          false,
          "qwen3_moe",
          false);

  private static final List<String> SHARED_EXPERTS =
      List.of(
          "n_shared_experts",
          "num_shared_experts",
          "shared_expert_intermediate_size",
          "shared_intermediate_size");

  public static ModelConfig beside(String checkpoint, Configuration conf) {
    try {
      Path given = new Path(checkpoint);
      FileSystem files = given.getFileSystem(conf);
      Path file =
          new Path(
              files.getFileStatus(given).isDirectory()
                  ? given
                  : files.makeQualified(given).getParent(),
              "config.json");
      if (!files.exists(file)) {
        return new ModelConfig(Optional.empty(), true);
      }
      try (InputStream in = files.open(file)) {
        // Python writes Infinity and NaN into JSON.
        return parse(
            new ObjectMapper()
                .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS.mappedFeature())
                .readTree(in),
            file.toString());
      }
    } catch (IOException e) {
      throw new IllegalArgumentException(
          "Cannot read the config.json of '" + checkpoint + "': " + e.getMessage(), e);
    }
  }

  private static ModelConfig parse(JsonNode whole, String file) {
    require(whole.isObject(), "%s holds no JSON object; expected a model's configuration.", file);
    JsonNode config = whole.path("text_config").isObject() ? whole.get("text_config") : whole;
    for (String key : SHARED_EXPERTS) {
      require(
          config.path(key).asLong(0) == 0,
          "%s has %s = %s; expected none, as shared experts are not supported.",
          file,
          key,
          config.path(key));
    }
    String model = config.hasNonNull("model_type") ? config.get("model_type").asText() : "mixtral";
    require(
        NORMALIZES.containsKey(model),
        "%s has model_type '%s', whose router is not supported; expected one of %s, which take a softmax and the top k.",
        file,
        model,
        new TreeSet<>(NORMALIZES.keySet()));
    expect(config, file, "hidden_act", "silu", "swish");
    expect(config, file, "scoring_func", "softmax");
    expect(config, file, "topk_method", "greedy");
    expect(config, file, "routed_scaling_factor", "1", "1.0");
    expect(config, file, "norm_topk_prob", "true", "false");
    JsonNode topK = config.path("num_experts_per_tok");
    require(
        !config.hasNonNull("num_experts_per_tok") || topK.isInt(),
        "%s has num_experts_per_tok = %s; expected a whole number.",
        file,
        topK);
    return new ModelConfig(
        topK.isInt() ? Optional.of(topK.asInt()) : Optional.empty(),
        config.hasNonNull("norm_topk_prob")
            ? config.get("norm_topk_prob").asBoolean()
            : Boolean.TRUE.equals(NORMALIZES.get(model)));
  }

  private static void expect(JsonNode config, String file, String key, String... supported) {
    require(
        !config.hasNonNull(key) || List.of(supported).contains(config.get(key).asText()),
        "%s has %s = %s, which is not supported; expected %s.",
        file,
        key,
        config.path(key),
        String.join(" or ", supported));
  }
}
