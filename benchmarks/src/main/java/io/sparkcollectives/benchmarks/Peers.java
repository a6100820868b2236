package io.sparkcollectives.benchmarks;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Runs the programs that benchmarks/peers/install sets up. They print a median for each case. */
record Peers(Path root) {
  /** Empty if not installed, and under spark-submit, where executors may be on other machines. */
  static Optional<Peers> find() {
    return Optional.ofNullable(System.getenv("PROJECT_ROOT"))
        .map(root -> new Peers(Path.of(root)))
        .filter(peers -> Files.exists(peers.xgboost()));
  }

  String file(String name) {
    return root.resolve(".cache/peers").resolve(name).toString();
  }

  Path xgboost() {
    return Path.of(file("xgboost4j_2.12.jar"));
  }

  double[] openMpi(int ranks, String transport, List<String> cases) throws Exception {
    String options = "--allow-run-as-root -n " + ranks + " --mca pml ob1 --mca btl " + transport;
    options += ",self --mca btl_tcp_if_include lo";
    if (ranks > Runtime.getRuntime().availableProcessors()) {
      options += " --oversubscribe --bind-to none --mca mpi_yield_when_idle 1";
    }
    return runMpi("openmpi", "mpirun", options, cases);
  }

  double[] mpich(int ranks, List<String> cases) throws Exception {
    String options = "-launcher fork -localhost 127.0.0.1 -bind-to core -n " + ranks;
    return runMpi("mpich", "mpiexec", options, cases);
  }

  private double[] runMpi(String mpi, String launcher, String options, List<String> cases)
      throws Exception {
    List<String> command = new ArrayList<>(List.of(options.split(" ")));
    command.add(0, file(mpi + "/bin/" + launcher));
    command.add(file(mpi + "/collectives"));
    return run(command, cases, cases.size());
  }

  TorchPeer torch(int ranks) throws IOException {
    var command = List.of(file("torch/bin/python"), script("torch_peer.py"), String.valueOf(ranks));
    return new TorchPeer(process(command).redirectErrorStream(true).start());
  }

  /** Uses the machine's own PyTorch, because only that matches the GPU's driver. */
  double torchOnGpu(int side, int runs) throws Exception {
    List<String> arguments = List.of(String.valueOf(side), String.valueOf(runs));
    return run(List.of("python3", script("torch_gpu.py")), arguments, 1)[0];
  }

  private String script(String name) {
    return root.resolve("benchmarks/peers").resolve(name).toString();
  }

  /** Runs a script that times ours and a peer in PySpark, and prints its own table. */
  static void runPySpark(String condaEnvironment, String script) throws Exception {
    String absent = script + " needs the peers; start it with benchmarks/run.";
    Peers peers = find().orElseThrow(() -> new IllegalStateException(absent));
    String python = peers.file(condaEnvironment + "/bin/python");
    ProcessBuilder builder = process(List.of(python, peers.script(script)));
    Map<String, String> variables = builder.environment();
    variables.remove("SPARK_HOME");
    variables.put("PYSPARK_PYTHON", python);
    variables.put("PYTHONPATH", peers.root.resolve("python/src").toString());
    variables.putAll(Map.of("SPARK_SCALA_VERSION", "2.13", "HF_HUB_OFFLINE", "1"));
    if (builder.inheritIO().start().waitFor() != 0) {
      throw new IllegalStateException(script + " failed.");
    }
  }

  /**
   * A process without the variables that hold back a peer's BLAS, and with PyTorch's huge pages.
   */
  private static ProcessBuilder process(List<String> command) {
    ProcessBuilder builder = new ProcessBuilder(command);
    builder.environment().keySet().removeAll(Set.of("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"));
    builder.environment().put("THP_MEM_ALLOC_ENABLE", "1");
    return builder;
  }

  private static double[] run(List<String> command, List<String> arguments, int figures)
      throws Exception {
    ProcessBuilder builder = process(Stream.concat(command.stream(), arguments.stream()).toList());
    // The peers use no network but loopback.
    builder.environment().putAll(Map.of("UCX_TLS", "self,sm", "FI_TCP_IFACE", "lo"));
    Process process = builder.redirectErrorStream(true).start();
    String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    double[] seconds =
        Pattern.compile("(?m)^seconds (\\S+)")
            .matcher(output)
            .results()
            .mapToDouble(match -> Double.parseDouble(match.group(1)))
            .toArray();
    if (process.waitFor() != 0 || seconds.length != figures) {
      throw new IllegalStateException(builder.command() + " failed:\n" + output);
    }
    return seconds;
  }
}
