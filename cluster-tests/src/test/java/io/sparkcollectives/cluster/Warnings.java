package io.sparkcollectives.cluster;

import java.io.StringWriter;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.logging.log4j.core.appender.WriterAppender;
import org.apache.logging.log4j.core.config.LoggerConfig;

/** Catches what our classes log in this JVM. */
final class Warnings {
  private static final String OURS = "io.sparkcollectives";

  private Warnings() {}

  static String during(Runnable action) {
    StringWriter text = new StringWriter();
    WriterAppender appender = WriterAppender.createAppender(null, null, text, OURS, false, true);
    appender.start();
    LoggerConfig logger = new LoggerConfig(OURS, Level.WARN, false);
    logger.addAppender(appender, null, null);
    LoggerContext context = LoggerContext.getContext(false);
    context.getConfiguration().addLogger(OURS, logger);
    context.updateLoggers();
    try {
      action.run();
      return text.toString();
    } finally {
      context.getConfiguration().removeLogger(OURS);
      context.updateLoggers();
    }
  }
}
