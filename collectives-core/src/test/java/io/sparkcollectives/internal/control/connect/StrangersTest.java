package io.sparkcollectives.internal.control.connect;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparkcollectives.internal.calls.GroupCommunicator;
import io.sparkcollectives.internal.control.protocol.ChannelId;
import io.sparkcollectives.internal.control.protocol.ControlChannel;
import io.sparkcollectives.internal.control.protocol.ControlMessage;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.RankActivity;
import io.sparkcollectives.internal.control.rank.GangMember;
import io.sparkcollectives.internal.storage.SharedFile;
import io.sparkcollectives.internal.transport.PlainSocketStream;
import io.sparkcollectives.internal.util.Framing;
import io.sparkcollectives.internal.util.JavaObjects;
import io.sparkcollectives.internal.util.Resources;
import io.sparkcollectives.local.LocalGroup;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Connections to our own listeners, on loopback, from something that lacks the secret. */
@Timeout(120)
class StrangersTest {
  private static Socket connect(int port) throws IOException {
    Socket socket = new Socket(InetAddress.getLoopbackAddress(), port);
    socket.setSoTimeout(20_000);
    return socket;
  }

  /** Answers the listener's challenge, and tells whether the listener then hung up. */
  private static boolean isRefused(int port, UnaryOperator<byte[]> answer) throws IOException {
    try (Socket socket = connect(port)) {
      socket
          .getOutputStream()
          .write(answer.apply(socket.getInputStream().readNBytes(Handshake.NONCE_BYTES)));
      return socket.getInputStream().read() < 0;
    } catch (SocketException reset) {
      return true;
    }
  }

  @Test
  void areRefusedAndDoNotStallTheGang() {
    LocalGroup.forEach(
        2,
        comm -> {
          GangMember member = GroupCommunicator.contextOf(comm).member();
          int port = member.peer(0).port();
          List<Socket> silent = new ArrayList<>();
          if (comm.rank() == 0) {
            Random random = new Random(1);
            byte[] secret = member.identity().token().secret();
            for (ChannelId.ChannelKind kind : ChannelId.ChannelKind.values()) {
              Handshake handshake =
                  new Handshake(
                      member.identity().attempt(),
                      new ChannelId(kind, 77, 0, 1),
                      false,
                      SharedFile.Offer.NONE);
              assertThat(isRefused(port, challenge -> handshake.sign(secret, challenge)))
                  .as("with the secret")
                  .isFalse();
              assertThat(
                      isRefused(port, challenge -> handshake.sign(Handshake.random(32), challenge)))
                  .as("with another")
                  .isTrue();
              assertThat(
                      isRefused(
                          port,
                          challenge -> handshake.sign(secret, new byte[Handshake.NONCE_BYTES])))
                  .as("replayed")
                  .isTrue();
              for (int i = 0; i < 200; i++) {
                assertThat(
                        isRefused(
                            port,
                            challenge -> flipOneBit(handshake.sign(secret, challenge), random)))
                    .isTrue();
              }
            }
            assertThat(
                    isRefused(
                        port,
                        challenge -> JavaObjects.write(new HashMap<>(Map.of("a".repeat(200), 1)))))
                .isTrue();
            // More sockets than the listener keeps, before the ranks have connected to each other.
            while (silent.size() < 1200) {
              silent.add(connect(port));
            }
          }
          assertThat(comm.sum(1L)).isEqualTo(2);
          silent.forEach(Resources::closeQuietly);
        });
  }

  private static byte[] flipOneBit(byte[] bytes, Random random) {
    bytes[random.nextInt(bytes.length)] ^= (byte) (1 << random.nextInt(8));
    return bytes;
  }

  @Test
  void damagedControlMessagesAreRefusedOrStillMessages() throws IOException {
    RankActivity activity =
        new RankActivity(
            new RankActivity.CallCount[0],
            new RankActivity.RecentCall[] {
              new RankActivity.RecentCall(new RankActivity.Sequence(0, -1, -1), 1, 2, "barrier")
            },
            null);
    byte[] body =
        JavaObjects.write(new ControlMessage.Fail(Failure.of(Failure.Kind.LOST, "text"), activity));
    assertThat(ControlChannel.decode(body)).isInstanceOf(ControlMessage.Fail.class);
    Random random = new Random(2);
    int refused = 0;
    for (int i = 0; i < 20_000; i++) {
      byte[] damaged = flipOneBit(flipOneBit(body.clone(), random), random);
      Throwable thrown = catchThrowable(() -> ControlChannel.decode(damaged));
      if (thrown != null) {
        assertThat(thrown).isInstanceOf(IOException.class);
        refused++;
      }
    }
    assertThat(refused).isGreaterThan(10_000);
    assertThatThrownBy(() -> ControlChannel.decode(JavaObjects.write(new ArrayList<>(List.of(1)))))
        .hasMessageContaining("REJECTED");
  }

  @ParameterizedTest
  @ValueSource(ints = {-1, 0, ControlChannel.MAX_FRAME + 1, Integer.MAX_VALUE})
  void theLengthOfAControlMessageIsBounded(int claimed) throws IOException {
    try (ServerSocketChannel server =
            ServerSocketChannel.open()
                .bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        SocketChannel near = SocketChannel.open(server.getLocalAddress());
        ControlChannel far = new ControlChannel(new PlainSocketStream(server.accept()))) {
      near.write(ByteBuffer.allocate(Framing.PREFIX_BYTES).putLong(0, claimed + 1L));
      assertThatThrownBy(far::poll)
          .isInstanceOf(IOException.class)
          .hasMessageContaining("claims " + claimed + " bytes");
    }
  }
}
