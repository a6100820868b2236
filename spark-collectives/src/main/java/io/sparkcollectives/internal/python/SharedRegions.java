package io.sparkcollectives.internal.python;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Storage;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.storage.Shapes;
import io.sparkcollectives.internal.storage.SharedFile;
import io.sparkcollectives.internal.storage.SharedPlace;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The memory that a rank and its worker both map, in regions that the worker numbers. */
final class SharedRegions {
  private final RankContext rank;
  private final Map<Integer, Span> spans = new HashMap<>();

  /** Mapped files of the worker. We unmap them, as they would cause no garbage collection. */
  private final Map<Integer, ByteBuffer> workerFiles = new HashMap<>();

  SharedRegions(RankContext rank) {
    this.rank = rank;
  }

  /** Gives the new region's offset and path for _memory.py, or "" if shared memory is short. */
  String allocate(int number, ElementType type, int count) {
    Span shared = rank.allocator().allocateShared(type, count).map(Storage::whole).orElse(null);
    SharedPlace place = shared == null ? null : shared.sharedPlace();
    if (shared == null || place == null) {
      return "";
    }
    spans.put(number, shared);
    return place.byteOffset() + " " + place.path();
  }

  /** Maps a file that the worker has made in place of shared memory. */
  void mapWorkerFile(int number, ElementType type, int count, Path file) throws IOException {
    try (FileChannel channel =
        FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      ByteBuffer memory =
          channel.map(FileChannel.MapMode.READ_WRITE, 0, (long) count * type.bytes());
      workerFiles.put(number, memory);
      spans.put(number, Span.view(type, memory));
    }
  }

  /** Frees a region, which no call may be using. */
  void release(int number) {
    spans.remove(number);
    Optional.ofNullable(workerFiles.remove(number)).ifPresent(SharedFile::unmap);
  }

  /** Frees all regions. The rank's engine must have stopped. */
  void releaseAll() {
    List.copyOf(spans.keySet()).forEach(this::release);
  }

  Tensor tensor(int number, int offset, int[] shape) {
    return requireNonNull(spans.get(number)).slice(offset, Shapes.size(shape)).asTensor(shape);
  }
}
