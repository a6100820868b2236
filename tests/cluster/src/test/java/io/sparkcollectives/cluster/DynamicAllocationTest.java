package io.sparkcollectives.cluster;

import java.util.List;
import java.util.stream.Stream;

class DynamicAllocationTest extends OnExecutors {
  @Override
  List<String> settings() {
    return Stream.concat(
            Sparks.DYNAMIC.stream(),
            Stream.of("spark.dynamicAllocation.executorAllocationRatio=0.5"))
        .toList();
  }
}
