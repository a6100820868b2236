package io.sparkcollectives.cluster;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.logging.log4j.core.appender.AbstractAppender;
import org.apache.logging.log4j.core.config.LoggerConfig;
import org.apache.logging.log4j.core.config.Property;

/** Catches what our classes log in this JVM. */
final class Warnings {
  private static final String OURS = "io.sparkcollectives";

  private Warnings() {}

  static String during(Runnable action) {
    List<String> lines = new CopyOnWriteArrayList<>();
    watch(Level.WARN, lines::add, action);
    return lines.stream().map(line -> line + "\n").collect(Collectors.joining());
  }

  /** Gives the listener each message as it is logged. */
  static void watch(Level level, Consumer<String> listener, Runnable action) {
    AbstractAppender appender =
        new AbstractAppender(OURS, null, null, false, Property.EMPTY_ARRAY) {
          @Override
          public void append(LogEvent event) {
            listener.accept(event.getMessage().getFormattedMessage());
          }
        };
    appender.start();
    LoggerConfig logger = new LoggerConfig(OURS, level, false);
    logger.addAppender(appender, null, null);
    LoggerContext context = LoggerContext.getContext(false);
    context.getConfiguration().addLogger(OURS, logger);
    context.updateLoggers();
    try {
      action.run();
    } finally {
      context.getConfiguration().removeLogger(OURS);
      context.updateLoggers();
    }
  }
}
