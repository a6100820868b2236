package io.sparkcollectives.internal.storage;

import java.nio.file.Path;

/** Where other processes of this host and user find some memory, until its rank ends. */
public record SharedPlace(SharedFile file, int byteOffset) {
  /** Can be opened and mapped while the memory is reachable and its rank runs. */
  public Path path() {
    return file.offer().link();
  }
}
