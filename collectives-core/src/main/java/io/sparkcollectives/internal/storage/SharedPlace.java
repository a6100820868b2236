package io.sparkcollectives.internal.storage;

import java.nio.file.Path;

/** A position in a shared file, where other processes of this host and user can map a tensor. */
public record SharedPlace(SharedFile file, int byteOffset) {
  /** The file's path, valid while the tensor is reachable and its rank runs. */
  public Path path() {
    return file.offer().link();
  }
}
