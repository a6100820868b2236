package io.sparkcollectives.internal.settings;

import io.sparkcollectives.spi.Setting;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;

/** A folder as the user has named it: a path on the driver, or a URI. */
public record Folder(String name) {
  public boolean isUri() {
    return name.matches("\\p{Alpha}[\\p{Alnum}+.-]+:/.*");
  }

  /** Creates the folder on the local disk, unless it exists. */
  public Path createLocally() throws IOException {
    try {
      return Files.createDirectories(isUri() ? Path.of(URI.create(name)) : Path.of(name));
    } catch (IllegalArgumentException | java.nio.file.FileSystemNotFoundException e) {
      throw new IOException("it is not on the local disk: " + e.getMessage(), e);
    }
  }

  public IllegalArgumentException unusable(Setting<?> setting, Exception cause) {
    String text = "Setting '%s' is '%s'; expected a folder that the driver can write to: %s";
    return new IllegalArgumentException(text.formatted(setting.name(), name, cause), cause);
  }
}
