package io.sparkcollectives.blas.cpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.sparkcollectives.ElementType;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import org.bytedeco.javacpp.Pointer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

@EnabledOnOs(OS.LINUX)
class NativeMemoryTest {
  private static final int BYTES = (5 << 20) + 3;

  @Test
  void aLargeBlockAsksForHugePages() throws IOException {
    assumeTrue(
        Files.exists(Path.of("/sys/kernel/mm/transparent_hugepage")),
        "this kernel has no transparent huge pages");
    try (NativeMemory memory = new NativeMemory()) {
      Pointer first = memory.allocate(ElementType.INT8, BYTES).at(0);
      long address = first.address() + first.position();
      assertThat(address % (2 << 20)).isZero();
      assertThat(flagsOfMapping(address)).contains("hg");
    }
  }

  @Test
  void zerosAreZeroInMemoryThatWasUsedBefore() {
    byte[] noise = new byte[BYTES];
    new Random(1).nextBytes(noise);
    try (NativeMemory memory = new NativeMemory()) {
      // The C library reuses large blocks only after it has freed a few.
      for (int turn = 0; turn < 4; turn++) {
        try (NativeMemory.AlignedBuffer block = memory.zeros(ElementType.INT8, BYTES)) {
          ByteBuffer bytes = (ByteBuffer) block.span().buffer();
          assertThat(bytes.mismatch(ByteBuffer.allocate(BYTES))).isEqualTo(-1);
          bytes.put(noise);
        }
      }
    }
  }

  private static String[] flagsOfMapping(long address) throws IOException {
    boolean inside = false;
    for (String line : Files.readAllLines(Path.of("/proc/self/smaps"))) {
      String[] words = line.split("[- ]", -1);
      if (words[0].matches("[0-9a-f]+")) {
        inside =
            Long.parseUnsignedLong(words[0], 16) <= address
                && address < Long.parseUnsignedLong(words[1], 16);
      } else if (inside && words[0].equals("VmFlags:")) {
        return words;
      }
    }
    throw new AssertionError("No mapping holds the block.");
  }
}
