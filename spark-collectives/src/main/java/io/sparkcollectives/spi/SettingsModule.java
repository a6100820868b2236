package io.sparkcollectives.spi;

import java.util.List;

/** A module's own settings. {@link java.util.ServiceLoader} finds it. */
public interface SettingsModule {
  List<Setting<?>> settings();
}
