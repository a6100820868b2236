package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.mc2.distributed.Mc2;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntFunction;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Headers near the format's limit of 100 MB, on a driver with Spark's default heap. */
class LargeHeaderTest {
  private static final String EMPTY = "{\"dtype\":\"F32\",\"shape\":[0],\"data_offsets\":[0,0]}";
  @TempDir Path folder;

  public static void main(String[] files) {
    try (SparkSession spark = Sparks.start("local[1]")) {
      for (String file : files) {
        try {
          Mc2.readWeights(spark, file, "absent");
        } catch (IllegalArgumentException e) {
          System.out.println(e.getMessage());
        }
      }
    }
  }

  private String write(String name, String start, IntFunction<String> item, String end)
      throws IOException {
    StringBuilder json = new StringBuilder(start);
    for (int i = 0; json.length() < 95_000_000; i++) {
      json.append(i == 0 ? "" : ",").append(item.apply(i));
    }
    byte[] header = json.append(end).toString().getBytes(StandardCharsets.UTF_8);
    ByteBuffer file = ByteBuffer.allocate(8 + header.length).order(ByteOrder.LITTLE_ENDIAN);
    return Files.write(folder.resolve(name), file.putLong(header.length).put(header).array())
        .toString();
  }

  @Test
  void eachGetsAnAnswerThatNamesTheFile() throws Exception {
    String padding = "x".repeat(40);
    assertThat(
            JarTest.java(
                System.getProperty("java.class.path"),
                "-Xmx1g",
                "-XX:+UseSerialGC",
                "-XX:+ExitOnOutOfMemoryError",
                "-Dlog4j2.configurationFile=" + System.getProperty("log4j2.configurationFile"),
                LargeHeaderTest.class.getName(),
                write("many", "{", i -> "\"t" + i + "\":" + EMPTY, "}"),
                write("allowed", "{", i -> "\"t." + i + "." + padding + "\":" + EMPTY, "}"),
                write("notes", "{\"__metadata__\":{", i -> "\"" + i + "\":\"\"", "}}"),
                write("shape", "{\"t\":{\"shape\":[", i -> "1", "]}}")))
        .contains(
            folder + "/many has more than 1,000,000 tensors",
            "matches no tensor in " + folder + "/allowed; expected names like [t.N." + padding,
            "matches no tensor in " + folder + "/notes",
            folder + "/shape is not a valid safetensors file");
  }
}
