package io.sparkcollectives;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.LongStream;

/** Allocated tensors, and the shared memory behind them. */
final class AllocatedTensors {
  private AllocatedTensors() {}

  static Tensor copyOf(Communicator comm, Tensor values) {
    Tensor copy = comm.allocate(values.elementType(), values.shape());
    Span.of(values).copyTo(Span.of(copy));
    return copy;
  }

  /** The size of each of our shared files that this process has mapped, in whole pages. */
  static LongStream mappedBytes() throws IOException {
    return Files.readAllLines(Path.of("/proc/self/maps")).stream()
        .filter(line -> line.matches(".*/spark-collectives-\\d+ \\(deleted\\)"))
        .map(line -> line.split("[- ]", 3))
        .mapToLong(range -> Long.parseLong(range[1], 16) - Long.parseLong(range[0], 16));
  }
}
