package io.sparkcollectives.mc2.internal.moe;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.safetensors.Checkpoint;
import io.sparkcollectives.mc2.internal.safetensors.StoredFile;
import io.sparkcollectives.mc2.internal.safetensors.StoredTensor;
import io.sparkcollectives.mc2.internal.safetensors.TensorReader;
import io.sparkcollectives.spi.Tensors;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** Where the matrices of one mixture-of-experts block are stored. All are laid out [out, in]. */
record MoeBlock(StoredTensor router, List<Expert> experts, Map<String, StoredFile> files)
    implements Serializable {
  private static final String ROUTER = "gate.weight";
  private static final List<String> MIXTRAL_NAMES = List.of("w1", "w3", "w2");
  private static final List<String> LLAMA_NAMES = List.of("gate_proj", "up_proj", "down_proj");
  private static final String FUSED_UP = "experts.gate_up_proj";
  private static final String FUSED_DOWN = "experts.down_proj";
  private static final int NAMES_LISTED = 8;

  /** {@code down · (silu(gate · x) * (up · x))}. */
  public record Expert(StoredTensor gate, StoredTensor up, StoredTensor down)
      implements Serializable {
    public int inner() {
      return (int) gate.shape()[0];
    }

    /** Reads a band of the inner units as (H, 2 · band): the gate's columns, and then up's. */
    public Tensor readUp(int from, int to, TensorReader reader) throws IOException {
      List<Tensor> both =
          List.of(reader.read(gate.slice(from, to)), reader.read(up.slice(from, to)));
      ElementType type = gate.type() == up.type() ? gate.type() : ElementType.FLOAT64;
      return Tensors.transposed(
          Tensors.join(type, both).reshape(2 * (to - from), (int) gate.shape()[1]));
    }
  }

  boolean hasMixtralsNames() {
    return experts.get(0).gate().name().endsWith(".w1.weight");
  }

  public int hidden() {
    return (int) router.shape()[1];
  }

  ElementType storedType() {
    return experts.get(0).gate().type();
  }

  /** Matches the names of the tensors that belong to the block. */
  public static Predicate<String> under(String prefix) {
    String start = start(prefix);
    // Without a prefix, the names of the rest of the model must be told from the block's.
    return start.isEmpty()
        ? name -> name.matches("(gate|experts|shared|e_score).*")
        : name -> name.startsWith(start);
  }

  private static String start(String prefix) {
    return prefix.isEmpty() || prefix.endsWith(".") ? prefix : prefix + ".";
  }

  /** Finds the block. Refuses further tensors in it, since ignoring them gives wrong results. */
  public static MoeBlock find(Checkpoint checkpoint, String prefix) {
    String path = checkpoint.location();
    String start = start(prefix);
    Predicate<String> belongs = under(prefix);
    List<StoredTensor> tensors =
        checkpoint.tensors().stream().filter(tensor -> belongs.test(tensor.name())).toList();
    Map<String, StoredTensor> remaining = new TreeMap<>();
    tensors.forEach(tensor -> remaining.put(tensor.name().substring(start.length()), tensor));
    StoredTensor router = remaining.remove(ROUTER);
    if (router == null) {
      List<String> prefixes = prefixes(checkpoint);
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
    List<Expert> experts =
        remaining.containsKey(FUSED_UP) && remaining.containsKey(FUSED_DOWN)
            ? fused(router, remaining.remove(FUSED_UP), remaining.remove(FUSED_DOWN))
            : separate(router, remaining, start, path);
    require(
        remaining.isEmpty(),
        "The block '%s' also has %s; expected only a router and gated experts. Shared experts, biases and quantised weights are not supported.",
        prefix,
        listed(remaining.keySet()));
    return new MoeBlock(router, experts, checkpoint.filesOf(tensors));
  }

  /**
   * Splits experts that are fused as transformers 5 stores them: [E, 2 · I, H] with the gate's rows
   * first, and [E, H, I]. A pair that is stored [in, out] cannot have both shapes.
   */
  private static List<Expert> fused(StoredTensor router, StoredTensor up, StoredTensor down) {
    up.type();
    down.type();
    long count = router.shape()[0];
    long hidden = router.shape()[1];
    long inner = down.shape().length == 3 ? down.shape()[2] : 0;
    require(
        Arrays.equals(up.shape(), new long[] {count, 2 * inner, hidden})
            && Arrays.equals(down.shape(), new long[] {count, hidden, inner}),
        "Tensors '%s' and '%s' have shapes %s and %s; expected [%d, 2 * inner, %d] and [%d, %d, inner]. Experts that are stored [in, out] are not supported.",
        up.name(),
        down.name(),
        Arrays.toString(up.shape()),
        Arrays.toString(down.shape()),
        count,
        hidden,
        count,
        hidden);
    List<Expert> experts = new ArrayList<>();
    for (int e = 0; e < count; e++) {
      StoredTensor both = up.get(e);
      experts.add(new Expert(both.slice(0, inner), both.slice(inner, 2 * inner), down.get(e)));
    }
    return experts;
  }

  /** Takes each expert's three matrices out of {@code remaining}. */
  private static List<Expert> separate(
      StoredTensor router, Map<String, StoredTensor> remaining, String start, String path) {
    List<String> names = remaining.containsKey("experts.0.w1.weight") ? MIXTRAL_NAMES : LLAMA_NAMES;
    List<Expert> experts = new ArrayList<>();
    for (int e = 0; e < router.shape()[0]; e++) {
      List<StoredTensor> parts = new ArrayList<>();
      for (String part : names) {
        String name = "experts." + e + "." + part + ".weight";
        StoredTensor found = remaining.remove(name);
        if (found == null) {
          throw Checks.badArgument(
              "%s lacks the tensor '%s'; expected %s or %s for each of the router's %d experts. Under '%s' it has %s.",
              path,
              start + name,
              MIXTRAL_NAMES,
              LLAMA_NAMES,
              router.shape()[0],
              start,
              listed(remaining.keySet()));
        }
        parts.add(found);
      }
      experts.add(checked(new Expert(parts.get(0), parts.get(1), parts.get(2)), router.shape()[1]));
    }
    return List.copyOf(experts);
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

  /** The prefixes of all blocks in the checkpoint, for an error message. */
  private static List<String> prefixes(Checkpoint checkpoint) {
    Set<String> prefixes = new TreeSet<>(Checkpoint.NUMERIC_ORDER);
    Set<String> names = checkpoint.names().collect(Collectors.toSet());
    for (String name : names) {
      int end = ("." + name).lastIndexOf(".experts.");
      if (end >= 0 && names.contains(name.substring(0, end) + ROUTER)) {
        prefixes.add(name.substring(0, Math.max(0, end - 1)));
      }
    }
    return List.copyOf(prefixes);
  }

  private static String listed(Set<String> names) {
    return names.stream().limit(NAMES_LISTED).toList()
        + (names.size() > NAMES_LISTED ? " and more" : "");
  }
}
