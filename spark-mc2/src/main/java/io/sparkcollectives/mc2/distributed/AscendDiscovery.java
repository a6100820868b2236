package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.blas.DeviceSettings;
import io.sparkcollectives.blas.ascend.NpuCount;
import io.sparkcollectives.spi.Settings;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.resource.ResourceDiscoveryPlugin;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.resource.ResourceRequest;

/**
 * For {@code spark.resources.discoveryPlugin}: finds the Ascend devices for the resource that
 * {@code spark.collectives.npuResource} names, and leaves other resources to their scripts.
 */
public final class AscendDiscovery implements ResourceDiscoveryPlugin {
  @Override
  public Optional<ResourceInformation> discoverResource(ResourceRequest request, SparkConf conf) {
    String key = Settings.PREFIX + DeviceSettings.NPU_RESOURCE.name();
    String name =
        DeviceSettings.NPU_RESOURCE.parse(conf.get(key, DeviceSettings.NPU_RESOURCE.fallback()));
    if (!request.id().resourceName().equals(name)) {
      return Optional.empty();
    }
    // aclrtSetDevice counts the visible devices from 0, whatever their physical ids.
    IntStream ids = IntStream.range(0, NpuCount.onThisHost());
    String[] addresses = ids.mapToObj(String::valueOf).toArray(String[]::new);
    return Optional.of(new ResourceInformation(name, addresses));
  }
}
