package io.sparkcollectives.examples.jobs;

import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.logging.log4j.core.appender.AbstractAppender;
import org.apache.logging.log4j.core.config.LoggerConfig;
import org.apache.logging.log4j.core.config.Property;

/** Prints the line that an estimator logs on the driver after each iteration. */
public final class IterationPrinter extends AbstractAppender {
  private static final String LOGGER = "io.sparkcollectives.ml";

  private IterationPrinter() {
    super(LOGGER, null, null, false, Property.EMPTY_ARRAY);
  }

  public static void install() {
    IterationPrinter printer = new IterationPrinter();
    printer.start();
    LoggerConfig logger = new LoggerConfig(LOGGER, Level.INFO, false);
    logger.addAppender(printer, null, null);
    LoggerContext context = LoggerContext.getContext(false);
    context.getConfiguration().addLogger(LOGGER, logger);
    context.updateLoggers();
  }

  @Override
  public void append(LogEvent event) {
    System.out.println(event.getMessage().getFormattedMessage().replaceFirst("^\\w+\\.fit: ", ""));
  }
}
