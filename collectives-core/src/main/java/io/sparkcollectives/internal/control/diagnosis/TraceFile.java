package io.sparkcollectives.internal.control.diagnosis;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import io.sparkcollectives.internal.control.protocol.Peer;
import io.sparkcollectives.internal.control.protocol.RankReport;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.slf4j.LoggerFactory;

/** Writes a gang's timeline in Chrome's trace format, with a process for each rank. */
public final class TraceFile {
  /** One timed event. The components have the names of the format's fields. */
  public record Bar(String ph, String name, String cat, int pid, int tid, long ts, long dur) {}

  private TraceFile() {}

  public static void write(
      String file, Callable<OutputStream> open, List<Peer> peers, List<RankReport> reports) {
    try (JsonGenerator out =
        new ObjectMapper()
            .disable(SerializationFeature.FLUSH_AFTER_WRITE_VALUE)
            .createGenerator(open.call())) {
      out.writeStartObject();
      out.writeArrayFieldStart("traceEvents");
      for (int rank = 0; rank < peers.size(); rank++) {
        out.writeObject(label("process_name", rank, 0, peers.get(rank).toString()));
        writeBars(out, rank, reports.get(rank));
      }
      out.writeEndArray();
      out.writeEndObject();
    } catch (Exception e) {
      // The gang's result is worth more than its timeline.
      LoggerFactory.getLogger(TraceFile.class).warn("Cannot write the trace {}", file, e);
    }
  }

  private static void writeBars(JsonGenerator out, int rank, RankReport report) throws IOException {
    List<String> tracks = new ArrayList<>();
    for (RankReport.Event event : report.events()) {
      if (!tracks.contains(event.track())) {
        out.writeObject(label("thread_name", rank, tracks.size(), event.track()));
        tracks.add(event.track());
      }
      int track = tracks.indexOf(event.track());
      out.writeObject(
          new Bar(
              "X", event.name(), event.track(), rank, track, event.startMicros(), event.micros()));
    }
  }

  private static Map<String, Object> label(String kind, int rank, int track, String name) {
    return Map.of("ph", "M", "name", kind, "pid", rank, "tid", track, "args", Map.of("name", name));
  }
}
