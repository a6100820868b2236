package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.internal.calls.GroupCommunicator;
import java.io.IOException;
import java.io.InputStream;
import java.io.StringWriter;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.logging.log4j.core.appender.WriterAppender;
import org.apache.logging.log4j.core.config.LoggerConfig;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SecurityTest {
  private static final String PAYLOAD = "the payload in plain sight ";

  private static String send(SparkSession spark, Wiretap wiretap) {
    return wiretap
        .tap(Collectives.on(Sparks.numbers(spark, 2, 2)))
        .run((comm, items) -> comm.broadcastObject(PAYLOAD.repeat(2000), 1));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "none",
        "spark.network.crypto.enabled",
        "spark.authenticate.enableSaslEncryption",
        "spark.ssl.rpc.enabled"
      })
  void trafficIsEncryptedWhenSparksIs(String setting) throws IOException {
    try (SparkSession spark = Sparks.start("local[2]", "spark.authenticate=true");
        Wiretap wiretap = new Wiretap(-1)) {
      // Set late, because Spark's own TLS would need key stores.
      spark.sparkContext().conf().set(setting, "true");
      assertThat(send(spark, wiretap)).isEqualTo(PAYLOAD.repeat(2000));
      assertThat(wiretap.captured().length()).isGreaterThan(2000 * PAYLOAD.length());
      assertThat(wiretap.captured().contains(PAYLOAD)).isEqualTo(setting.equals("none"));
    }
  }

  @Test
  void aChangedBitNeverReachesTheResult() throws IOException {
    try (SparkSession spark =
            Sparks.start(
                "local[2]",
                "spark.authenticate=true",
                "spark.network.crypto.enabled=true",
                "spark.stage.maxConsecutiveAttempts=2");
        Wiretap wiretap = new Wiretap(20_000)) {
      assertThatThrownBy(() -> send(spark, wiretap))
          .isInstanceOf(CollectiveException.class)
          .hasMessageContainingAll("failed 2 times", "was lost");
    }
  }

  @Test
  void theSecretIsInNoLogPageOrEvent(@TempDir Path events) throws Exception {
    StringWriter log = new StringWriter();
    WriterAppender appender = WriterAppender.newBuilder().setName("all").setTarget(log).build();
    appender.start();
    LoggerContext logging = (LoggerContext) LogManager.getContext(false);
    for (String name : List.of("org.apache.spark", "io.sparkcollectives")) {
      LoggerConfig everything = new LoggerConfig(name, Level.TRACE, false);
      everything.addAppender(appender, Level.TRACE, null);
      logging.getConfiguration().addLogger(name, everything);
    }
    logging.updateLoggers();
    StringBuilder seen = new StringBuilder();
    byte[] secret;
    try (SparkSession spark =
        Sparks.start(
            "local[2]",
            "spark.ui.enabled=true",
            "spark.ui.port=0",
            "spark.eventLog.enabled=true",
            "spark.eventLog.compress=false",
            "spark.eventLog.dir=" + events)) {
      Collectives<Integer> gang = Collectives.on(Sparks.numbers(spark, 2, 2));
      secret =
          gang.run(
              (comm, items) ->
                  GroupCommunicator.contextOf(comm).member().identity().token().secret());
      spark.sparkContext().listenerBus().waitUntilEmpty();
      String api = "/api/v1/applications/" + spark.sparkContext().applicationId();
      for (String page :
          List.of(
              "/environment/", "/jobs/", "/stages/stage/?id=0&attempt=0", api + "/stages/0/0")) {
        try (InputStream in =
            URI.create(spark.sparkContext().uiWebUrl().get() + page).toURL().openStream()) {
          seen.append(new String(in.readAllBytes(), StandardCharsets.ISO_8859_1));
        }
      }
    } finally {
      logging.reconfigure();
    }
    try (Stream<Path> files = Files.walk(events)) {
      for (Path file : files.filter(Files::isRegularFile).toList()) {
        seen.append(Files.readString(file, StandardCharsets.ISO_8859_1));
      }
    }
    String all = seen.append(log).toString();
    assertThat(Stream.of("SparkListenerTaskEnd", "Collectives.run on 2 ranks, rank 1", "<html"))
        .allMatch(all::contains);
    assertThat(
            Stream.of(
                HexFormat.of().formatHex(secret),
                Base64.getEncoder().encodeToString(secret),
                Arrays.toString(secret),
                new String(secret, StandardCharsets.ISO_8859_1)))
        .noneMatch(all::contains);
  }
}
