package io.sparkcollectives.internal.rendezvous;

import io.sparkcollectives.internal.settings.Settings;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Writer;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.slf4j.LoggerFactory;

/**
 * Writes a gang's timeline in Chrome's trace format: one process per rank, one thread per track.
 */
public final class TraceFile {
  private TraceFile() {}

  public static boolean isUri(String folder) {
    return folder.matches("\\p{Alpha}[\\p{Alnum}+.-]+:/.*");
  }

  /** A local folder, made if need be, so that a bad one is found before the gang runs. */
  public static Optional<Path> localFolder(Settings settings) {
    String name = settings.get(Settings.TRACE);
    try {
      return name.isEmpty()
          ? Optional.empty()
          : Optional.of(
              Files.createDirectories(isUri(name) ? Path.of(URI.create(name)) : Path.of(name)));
    } catch (IOException | IllegalArgumentException | java.nio.file.FileSystemNotFoundException e) {
      throw badFolder(name, e);
    }
  }

  public static IllegalArgumentException badFolder(String name, Exception cause) {
    return new IllegalArgumentException(
        "Setting 'trace' is '"
            + name
            + "'; expected a folder that the driver can write to: "
            + cause,
        cause);
  }

  public static void write(
      String file, Callable<OutputStream> open, List<Peer> peers, List<Report> reports) {
    try (Writer out =
        new java.io.BufferedWriter(
            new java.io.OutputStreamWriter(open.call(), StandardCharsets.UTF_8))) {
      out.write("{\"traceEvents\":[");
      for (int rank = 0; rank < peers.size(); rank++) {
        out.write(
            (rank == 0 ? "\n" : ",\n")
                + label("process_name", rank, 0, peers.get(rank).toString()));
        List<String> tracks = new ArrayList<>();
        for (Report.Event event : reports.get(rank).events()) {
          if (!tracks.contains(event.track())) {
            out.write(",\n" + label("thread_name", rank, tracks.size(), event.track()));
            tracks.add(event.track());
          }
          out.write(
              String.format(
                  Locale.ROOT,
                  ",\n{\"ph\":\"X\",\"name\":\"%s\",\"cat\":\"%s\",\"pid\":%d,\"tid\":%d,\"ts\":%d,\"dur\":%d}",
                  event.name(),
                  event.track(),
                  rank,
                  tracks.indexOf(event.track()),
                  event.startMicros(),
                  event.micros()));
        }
      }
      out.write("\n]}\n");
    } catch (Exception e) {
      // The gang's result is worth more than its timeline.
      LoggerFactory.getLogger(TraceFile.class).warn("Cannot write the trace {}", file, e);
    }
  }

  /** Every text here is one of ours or a host's name, so none needs escaping. */
  private static String label(String kind, int rank, int track, String name) {
    return String.format(
        Locale.ROOT,
        "{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":\"%s\"}}",
        kind,
        rank,
        track,
        name);
  }
}
