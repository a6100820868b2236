package io.sparkcollectives.benchmarks;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.Writer;
import java.util.stream.Stream;

/** PyTorch's ranks, which wait idle between the cases that they are asked to time. */
final class TorchPeer implements AutoCloseable {
  private static final String PREFIX = "seconds ";

  private final Process process;
  private final Writer cases;
  private final BufferedReader answers;

  TorchPeer(Process process) {
    this.process = process;
    this.cases = process.outputWriter();
    this.answers = process.inputReader();
  }

  /** Times a case of torch_peer.py, and gives its figures. */
  double[] seconds(String name) throws IOException {
    cases.append(name).append('\n').flush();
    StringBuilder output = new StringBuilder();
    for (String line = answers.readLine(); line != null; line = answers.readLine()) {
      if (line.startsWith(PREFIX)) {
        return Stream.of(line.split(" ")).skip(1).mapToDouble(Double::parseDouble).toArray();
      }
      output.append('\n').append(line);
    }
    throw new IllegalStateException("PyTorch failed:" + output);
  }

  @Override
  public void close() throws IOException {
    cases.close();
    process.onExit().join();
  }
}
