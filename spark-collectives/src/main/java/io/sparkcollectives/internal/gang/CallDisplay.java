package io.sparkcollectives.internal.gang;

import com.google.common.base.Strings;
import com.google.common.collect.MapMaker;
import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.ControlMessage;
import io.sparkcollectives.internal.spark.StageDescriptions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkContext;
import org.jspecify.annotations.Nullable;

/** Shows a call's log lines and progress: on the console, in Spark's UI, and to a Python client. */
public final class CallDisplay {
  /** The job tag of an eager call from Python, which asks for the progress and draws it itself. */
  private static final Pattern PYTHON_TAG = Pattern.compile("spark-collectives-[0-9a-f]{32}");

  private static final Map<String, CallDisplay> BY_TAG = new MapMaker().weakValues().makeMap();
  private static final Duration QUIET_START = Duration.ofSeconds(2);
  private static final int BAR_WIDTH = 10;

  /**
   * The progress as a user sees it.
   *
   * @param line the call, a bar of characters, and the numbers
   * @param fraction how much is done, from 0 to 1
   */
  public record ProgressView(String line, double fraction) {}

  /** A number of steps, and the nanoTime at which the driver heard of it. */
  private record Mark(long done, long at) {}

  private final String name;
  private final StageDescriptions ui;
  private final Consumer<String> lines;
  private final boolean shown;
  private final @Nullable ConsoleLine console;
  private @Nullable Long startedAt;
  private @Nullable Mark first;
  private @Nullable Mark last;
  private @Nullable ProgressView view;

  /** Must be called on the caller's thread, whose job tags it reads. */
  CallDisplay(String name, SparkContext context, StageDescriptions ui, Consumer<String> lines) {
    this.name = name;
    this.ui = ui;
    this.lines = lines;
    String tags = String.valueOf(context.getLocalProperty("spark.job.tags"));
    Matcher tag = PYTHON_TAG.matcher(tags);
    boolean fromPython = tag.find();
    // Only shells turn the setting on, but a Connect server's clients are at a console too.
    this.shown =
        context
            .getConf()
            .getBoolean(
                "spark.ui.showConsoleProgress", fromPython && tags.contains("SparkConnect"));
    this.console = shown && !fromPython ? new ConsoleLine() : null;
    if (fromPython) {
      BY_TAG.put(tag.group(), this);
    }
  }

  /** What the Python call with that job tag should show now, if anything. */
  public static Optional<ProgressView> viewOf(String tag) {
    return Optional.ofNullable(BY_TAG.get(tag)).filter(each -> each.shown).map(CallDisplay::view);
  }

  private synchronized @Nullable ProgressView view() {
    return view;
  }

  synchronized void log(String line) {
    if (console != null) {
      console.clear();
    }
    lines.accept(line);
  }

  synchronized void progress(Attempt attempt, ControlMessage.Progress progress) {
    long now = System.nanoTime();
    startedAt = startedAt == null ? now : startedAt;
    String numbers = numbers(progress, now);
    if (now - startedAt < QUIET_START.toNanos()) {
      return;
    }
    double fraction = Math.min(1, progress.done() / (double) Math.max(1, progress.total()));
    String bar = Strings.padEnd("=".repeat((int) (fraction * BAR_WIDTH)), BAR_WIDTH, ' ');
    ProgressView next = new ProgressView(name + " [" + bar + "] " + numbers, fraction);
    if (!next.equals(view)) {
      ui.show(attempt.stage(), attempt.number(), numbers);
    }
    view = next;
    if (console != null) {
      console.show(next.line());
    }
  }

  /** Such as "37/100, 0:42 left, loss 0.25". The time left follows from this attempt's pace. */
  private String numbers(ControlMessage.Progress progress, long now) {
    List<String> parts = new ArrayList<>();
    if (progress.total() > 0) {
      parts.add(progress.done() + "/" + progress.total());
      // A count that falls is that of another loop.
      if (first == null || last == null || progress.done() < last.done()) {
        first = new Mark(progress.done(), now);
        last = first;
      } else if (progress.done() > last.done()) {
        last = new Mark(progress.done(), now);
      }
      if (first.done() < last.done() && last.done() < progress.total()) {
        double pace = (last.at() - first.at()) / 1e9 / (last.done() - first.done());
        parts.add(clock(Math.round(pace * (progress.total() - last.done()))) + " left");
      }
    }
    if (!progress.text().isEmpty()) {
      parts.add(progress.text().replaceAll("\\p{Cc}", " "));
    }
    return String.join(", ", parts);
  }

  private static String clock(long seconds) {
    return seconds < 3600
        ? String.format(Locale.ROOT, "%d:%02d", seconds / 60, seconds % 60)
        : String.format(
            Locale.ROOT, "%d:%02d:%02d", seconds / 3600, seconds / 60 % 60, seconds % 60);
  }

  /** Takes the bar away at the end of an attempt. */
  synchronized void end() {
    first = null;
    view = null;
    if (console != null) {
      console.clear();
    }
  }
}
