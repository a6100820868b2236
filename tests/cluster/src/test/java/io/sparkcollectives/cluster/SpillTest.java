package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.distributed.Collectives;
import java.io.File;
import java.util.stream.LongStream;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A gang's input spills to disk, and is computed only once. */
class SpillTest {
  /** Each rank has 16 MB of items, and Spark has about 1 MB of storage memory in all. */
  @ParameterizedTest
  @ValueSource(strings = {"JavaSerializer", "KryoSerializer"})
  void itemsThatDoNotFitInMemoryAreReadAgainFromDisk(String serializer) {
    try (SparkSession spark =
        Sparks.start(
            "local[2]",
            "spark.testing.memory=2000000",
            "spark.testing.reservedMemory=0",
            "spark.kryo.registrationRequired=true",
            "spark.serializer=org.apache.spark.serializer." + serializer)) {
      var computed = spark.sparkContext().longAccumulator();
      JavaRDD<long[]> items =
          Sparks.numbers(spark, 400, 2)
              .map(
                  i -> {
                    computed.add(1);
                    return LongStream.range(0, 10_000).map(unused -> i).toArray();
                  });
      long[] sumAndSpilled =
          Collectives.on(items)
              .run(
                  (comm, own) -> {
                    long sum = 0;
                    for (int pass = 0; pass < 3; pass++) {
                      for (long[] item : own) {
                        sum += item[9_999];
                      }
                    }
                    long spilled =
                        Scala.list(
                                SparkEnv.get().blockManager().diskBlockManager(),
                                "getAllFiles",
                                File.class)
                            .stream()
                            .filter(file -> file.getName().startsWith("rdd_"))
                            .count();
                    return new long[] {comm.sum(sum), comm.max(spilled)};
                  });
      assertThat(sumAndSpilled[0]).isEqualTo(3 * 399 * 200);
      assertThat(sumAndSpilled[1]).as("files").isPositive();
      assertThat(computed.value()).isEqualTo(400);
    }
  }
}
