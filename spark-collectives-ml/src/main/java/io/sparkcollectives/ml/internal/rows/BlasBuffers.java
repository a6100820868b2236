package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.select.Devices;
import io.sparkcollectives.spi.Rank;
import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A rank's BLAS, with one reusable buffer for each operand. The library loads on first use. */
final class BlasBuffers implements AutoCloseable {
  enum Role {
    ROWS,
    MATRIX,
    PRODUCTS,
    SUMS
  }

  private final Rank rank;
  private final Map<Role, Device.Buffer> buffers = new EnumMap<>(Role.class);
  private @Nullable Device device;

  BlasBuffers(Rank rank) {
    this.rank = rank;
  }

  static Span span(double[] values, int from, int count) {
    return Span.of(Tensor.of(values)).slice(from, count);
  }

  Device.Buffer load(Role role, double[] values, int from, int count) {
    Device.Buffer buffer = get(role, count);
    span(values, from, count).copyTo(buffer.span());
    return buffer;
  }

  Device.Buffer zeros(Role role, int count) {
    Optional.ofNullable(buffers.remove(role)).ifPresent(Device.Buffer::close);
    return buffers.computeIfAbsent(role, unused -> device().allocate(ElementType.FLOAT64, count));
  }

  /** Returns the role's buffer, which keeps its values unless it has to grow. */
  Device.Buffer get(Role role, int count) {
    Device.Buffer buffer = buffers.get(role);
    return buffer == null || buffer.span().count() < count ? zeros(role, count) : buffer;
  }

  private Device device() {
    if (device == null) {
      device = Devices.cpu(rank, ElementType.FLOAT64);
    }
    return device;
  }

  Device.Blas blas() {
    return device().blas().orElseThrow();
  }

  @Override
  public void close() {
    if (device != null) {
      device.close();
    }
  }
}
