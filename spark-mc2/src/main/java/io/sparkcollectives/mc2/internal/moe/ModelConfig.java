package io.sparkcollectives.mc2.internal.moe;

import static io.sparkcollectives.internal.util.Checks.require;

import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.safetensors.Checkpoint;
import java.io.IOException;
import java.io.InputStream;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import org.apache.hadoop.fs.Path;
import org.jspecify.annotations.Nullable;

/**
 * What the config.json beside a checkpoint says about routing. Models that share their tensors'
 * names, and even their model_type, route differently, so any key that we do not know is refused.
 */
final class ModelConfig {
  /** How transformers names a model's classes, and whether its router always normalises. */
  private record Family(String classPrefix, boolean normalizes) {}

  /** The models whose router is a softmax and a top k. */
  private static final Map<String, Family> FAMILIES =
      Map.of(
          "mixtral", new Family("Mixtral", true),
          "minimax", new Family("MiniMax", true),
          "olmoe", new Family("Olmoe", false),
          "flex_olmo", new Family("FlexOlmo", false),
          "qwen3_moe", new Family("Qwen3Moe", false));

  private static final List<String> SHARED_EXPERTS =
      List.of(
          "n_shared_experts",
          "num_shared_experts",
          "shared_expert_intermediate_size",
          "shared_intermediate_size");

  private final String file;
  private final JsonNode config;
  private final Set<String> understood = new HashSet<>();
  private final boolean hasModelType;
  private final Family family;

  public static ModelConfig of(Checkpoint checkpoint) {
    // Python writes Infinity and NaN into JSON.
    ObjectMapper json =
        new ObjectMapper().enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS.mappedFeature());
    try {
      Optional<Path> file = checkpoint.beside("config.json");
      if (file.isEmpty()) {
        return new ModelConfig("", json.createObjectNode());
      }
      try (InputStream in = checkpoint.read(file.get())) {
        return new ModelConfig(file.get().toString(), json.readTree(in));
      }
    } catch (IOException e) {
      throw new IllegalArgumentException(
          "Cannot read the config.json of '" + checkpoint.location() + "': " + e.getMessage(), e);
    }
  }

  private ModelConfig(String file, JsonNode whole) {
    require(whole.isObject(), "%s holds no JSON object; expected a model's configuration.", file);
    this.file = file;
    boolean nested = whole.path("text_config").isObject();
    config = nested ? whole.get("text_config") : whole;
    hasModelType = config.hasNonNull("model_type");
    require(
        hasModelType || !nested, "%s has no model_type in its text_config; expected one.", file);
    family = family(hasModelType ? consume("model_type").asText() : "mixtral");
    expect("hidden_act", "silu", "swish");
    expect("scoring_func", "softmax");
    expect("topk_method", "greedy");
    expect("routed_scaling_factor", "1", "1.0");
    expect("norm_topk_prob", "true", "false");
    for (String key :
        List.of("num_experts_per_tok", "num_experts", "num_local_experts", "hidden_size")) {
      JsonNode value = consume(key);
      require(
          !config.hasNonNull(key) || value.isInt(),
          "%s has %s = %s; expected a whole number.",
          file,
          key,
          value);
    }
    understood.add("model_type");
    refuseUnknownKeys(config, key -> understood.contains(key) || ConfigKeys.isHarmless(key));
    if (nested) {
      refuseUnknownKeys(whole, ConfigKeys::isHarmlessOutside);
    }
  }

  /** Reads a key, and marks it as understood. */
  private JsonNode consume(String key) {
    understood.add(key);
    return config.path(key);
  }

  private Family family(String model) {
    for (String key : SHARED_EXPERTS) {
      require(
          consume(key).toString().matches("|null|false|0|\\[0?]"),
          "%s has %s = %s; expected none, as shared experts are not supported.",
          file,
          key,
          config.path(key));
    }
    Family found = FAMILIES.get(model);
    if (found == null) {
      throw Checks.badArgument(
          "%s has model_type '%s', whose router is not supported; expected one of %s, which take a softmax and the top k.",
          file, model, new TreeSet<>(FAMILIES.keySet()));
    }
    for (JsonNode name : consume("architectures")) {
      require(
          name.asText().matches(found.classPrefix() + "(Model|For\\w+)"),
          "%s has the architecture %s, whose router is not known; expected one such as %sForCausalLM.",
          file,
          name,
          found.classPrefix());
    }
    return found;
  }

  private void expect(String key, String... supported) {
    JsonNode value = consume(key);
    require(
        !config.hasNonNull(key) || List.of(supported).contains(value.asText()),
        "%s has %s = %s, which is not supported; expected %s.",
        file,
        key,
        value,
        String.join(" or ", supported));
  }

  private void refuseUnknownKeys(JsonNode object, Predicate<String> known) {
    List<String> others =
        object.properties().stream()
            .map(Map.Entry::getKey)
            .filter(known.negate())
            .sorted()
            .toList();
    require(
        others.isEmpty(),
        "%s has the unknown keys %s, which may change what the block computes. If you know that they do not, remove them from the file.",
        file,
        others);
  }

  /** Refuses the configuration of another model, and a model that needs one and has none. */
  public void checkFits(Checkpoint checkpoint, MoeBlock block) {
    // PhiMoE's experts have Mixtral's names but another router. Only its norms have biases.
    require(
        hasModelType
            || checkpoint.names().noneMatch(name -> name.endsWith("post_attention_layernorm.bias")),
        "%s has norms with biases, as PhiMoE has, whose router is not supported; expected a config.json with the model_type beside it.",
        checkpoint.location());
    checkSize("hidden_size", block.hidden());
    checkSize("num_experts", block.experts().size());
    checkSize("num_local_experts", block.experts().size());
  }

  private void checkSize(String key, int found) {
    require(
        !config.hasNonNull(key) || config.get(key).asInt() == found,
        "%s has %s = %s, but the block's tensors have %d; expected the configuration that was saved with them.",
        file,
        key,
        config.path(key),
        found);
  }

  @Nullable Integer topK() {
    JsonNode topK = config.path("num_experts_per_tok");
    return topK.isInt() ? topK.asInt() : null;
  }

  /** Whether the model normalises the gate weights. Refuses to guess if that is unclear. */
  boolean normalizesTopK(MoeBlock block) {
    require(
        hasModelType || config.hasNonNull("norm_topk_prob") || block.hasMixtralsNames(),
        "Tensors such as '%s' are in models that normalise the chosen experts' shares and in models that do not; expected normalizeTopK, or a config.json with the model_type beside the checkpoint.",
        block.experts().get(0).gate().name());
    boolean stated = config.path("norm_topk_prob").asBoolean(family.normalizes());
    require(
        stated || !hasModelType || !family.normalizes(),
        "%s has norm_topk_prob = false, which transformers ignores for this model_type; expected normalizeTopK to say which is meant.",
        file);
    return stated;
  }
}
