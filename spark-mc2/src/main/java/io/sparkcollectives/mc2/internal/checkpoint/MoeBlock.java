package io.sparkcollectives.mc2.internal.checkpoint;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.Tensors;
import io.sparkcollectives.internal.util.Checks;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;

/** Where the matrices of one mixture-of-experts block lie. All are stored [out, in]. */
public record MoeBlock(StoredTensor router, List<Expert> experts) implements Serializable {
  private static final String ROUTER = "gate.weight";
  private static final List<String> MIXTRAL_NAMES = List.of("w1", "w3", "w2");
  private static final List<String> LLAMA_NAMES = List.of("gate_proj", "up_proj", "down_proj");
  private static final int NAMES_LISTED = 8;

  /** {@code down · (silu(gate · x) * (up · x))}. */
  public record Expert(StoredTensor gate, StoredTensor up, StoredTensor down)
      implements Serializable {
    public int inner() {
      return (int) gate.shape()[0];
    }

    /** For a band of the inner units, (H, 2 · band): gate's columns and then up's. */
    public Tensor readUp(int from, int to, Configuration conf) throws IOException {
      List<Tensor> both =
          List.of(
              Checkpoint.readRows(gate, from, to, conf), Checkpoint.readRows(up, from, to, conf));
      ElementType type = gate.type() == up.type() ? gate.type() : ElementType.FLOAT64;
      return Tensors.transposed(
          Tensors.join(type, both).reshape(2 * (to - from), (int) gate.shape()[1]));
    }

    /** (band, H). */
    public Tensor readDown(int from, int to, Configuration conf) throws IOException {
      return Tensors.transposed(Checkpoint.readColumns(down, from, to, conf));
    }
  }

  public int hidden() {
    return (int) router.shape()[1];
  }

  /** (H, E). */
  public Tensor readRouter(Configuration conf) throws IOException {
    return Tensors.transposed(Checkpoint.readColumns(router, 0, hidden(), conf));
  }

  /**
   * Refuses a block that has more than a router and gated experts, as its result would be wrong.
   */
  public static MoeBlock find(List<StoredTensor> tensors, String prefix, String path) {
    String start = prefix.isEmpty() || prefix.endsWith(".") ? prefix : prefix + ".";
    Map<String, StoredTensor> rest = new TreeMap<>();
    tensors.stream()
        .filter(tensor -> tensor.name().startsWith(start))
        .forEach(tensor -> rest.put(tensor.name().substring(start.length()), tensor));
    StoredTensor router = rest.remove(ROUTER);
    if (router == null) {
      List<String> prefixes = prefixes(tensors);
      throw Checks.badArgument(
          "prefix is '%s', but %s has no tensor '%s'; %s.",
          prefix,
          path,
          start + ROUTER,
          prefixes.isEmpty()
              ? "it has no mixture-of-experts block, with <prefix>.gate.weight and <prefix>.experts.*"
              : "expected one of " + prefixes);
    }
    router.type();
    require(
        router.shape().length == 2 && router.bytes() > 0,
        "Tensor '%s' has shape %s; expected [experts, hidden size].",
        router.name(),
        Arrays.toString(router.shape()));
    List<String> names = rest.containsKey("experts.0.w1.weight") ? MIXTRAL_NAMES : LLAMA_NAMES;
    List<Expert> experts = new ArrayList<>();
    for (int e = 0; e < router.shape()[0]; e++) {
      List<StoredTensor> parts = new ArrayList<>();
      for (String part : names) {
        String name = "experts." + e + "." + part + ".weight";
        StoredTensor found = rest.remove(name);
        if (found == null) {
          throw Checks.badArgument(
              "%s lacks the tensor '%s'; expected %s or %s for each of the router's %d experts. Under '%s' it has %s.",
              path,
              start + name,
              MIXTRAL_NAMES,
              LLAMA_NAMES,
              router.shape()[0],
              start,
              some(rest.keySet()));
        }
        parts.add(found);
      }
      experts.add(checked(new Expert(parts.get(0), parts.get(1), parts.get(2)), router.shape()[1]));
    }
    // Without a prefix, the rest of the model is in sight too.
    rest.keySet()
        .removeIf(name -> start.isEmpty() && !name.matches("(gate|experts|shared|e_score).*"));
    require(
        rest.isEmpty(),
        "The block '%s' also has %s; expected only a router and gated experts. Shared experts, biases and quantised weights are not supported.",
        prefix,
        some(rest.keySet()));
    return new MoeBlock(router, List.copyOf(experts));
  }

  private static Expert checked(Expert expert, long hidden) {
    long inner = expert.gate().shape().length == 0 ? 0 : expert.gate().shape()[0];
    checkShape(expert.gate(), inner, hidden);
    checkShape(expert.up(), inner, hidden);
    checkShape(expert.down(), hidden, inner);
    return expert;
  }

  private static void checkShape(StoredTensor tensor, long... expected) {
    tensor.type();
    require(
        Arrays.equals(tensor.shape(), expected),
        "Tensor '%s' has shape %s; expected %s, to fit the rest of the block.",
        tensor.name(),
        Arrays.toString(tensor.shape()),
        Arrays.toString(expected));
  }

  private static List<String> prefixes(List<StoredTensor> tensors) {
    return tensors.stream()
        .map(tensor -> "." + tensor.name())
        .filter(name -> name.endsWith("." + ROUTER))
        .map(name -> name.substring(1, name.length() - ROUTER.length()))
        .filter(
            start ->
                tensors.stream().anyMatch(tensor -> tensor.name().startsWith(start + "experts.")))
        .map(start -> start.replaceAll("\\.$", ""))
        .sorted(Comparator.comparingInt(String::length).thenComparing(Comparator.naturalOrder()))
        .toList();
  }

  private static String some(Set<String> names) {
    return names.stream().limit(NAMES_LISTED).toList()
        + (names.size() > NAMES_LISTED ? " and more" : "");
  }
}
