package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.control.protocol.ChannelId;
import io.sparkcollectives.internal.control.protocol.ChannelId.ChannelKind;
import io.sparkcollectives.internal.control.protocol.RankActivity;
import io.sparkcollectives.internal.control.protocol.RankActivity.BytesWritten;
import io.sparkcollectives.internal.transport.Link;
import java.io.IOException;
import java.net.StandardSocketOptions;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Calls that run one after the other, with the connections that only they use: a communicator's
 * collectives, its sends to one peer, or its receives from one. Queues never wait for each other.
 */
public final class CallQueue {
  final Engine engine;
  final RankActivity.Sequence sequence;
  final boolean sending;
  private final int[] members;
  private final Map<Integer, Link> links = new ConcurrentHashMap<>();

  /** The unfinished requests. Only the thread that drives the engine touches them. */
  final Queue<Request<?>> requests = new ArrayDeque<>();

  // The number of calls so far, and their hash. The call log guards both.
  long count;
  long digest;

  CallQueue(Engine engine, RankActivity.Sequence sequence, boolean sending, int[] members) {
    this.engine = engine;
    this.sequence = sequence;
    this.sending = sending;
    this.members = members;
  }

  /** Converts a rank of the communicator to a rank of the gang. */
  int inGang(int rank) {
    return members[rank];
  }

  int self() {
    return engine.member.identity().rank();
  }

  ChannelId channel(int peer) {
    long group = sequence.group();
    return sequence.isCollective()
        ? new ChannelId(
            ChannelKind.COLLECTIVE, group, Math.min(self(), peer), Math.max(self(), peer))
        : new ChannelId(ChannelKind.POINT_TO_POINT, group, sequence.from(), sequence.to());
  }

  /** The link to a rank of the gang. If the peer is the one to dial, null until it has. */
  @Nullable Link link(int peer) throws IOException {
    Link link = links.get(peer);
    if (link == null) {
      link =
          engine.member.connect(channel(peer), sequence.isCollective() ? self() < peer : sending);
      if (link == null) {
        return null;
      }
      links.put(peer, link);
      if (engine.socketBufferBytes > 0) {
        link.socket().setOption(StandardSocketOptions.SO_SNDBUF, engine.socketBufferBytes);
        link.socket().setOption(StandardSocketOptions.SO_RCVBUF, engine.socketBufferBytes);
      }
    }
    return link;
  }

  RankActivity.CallCount callCount() {
    return new RankActivity.CallCount(sequence, sending, count, digest);
  }

  Stream<BytesWritten> written() {
    return links.entrySet().stream()
        .map(each -> new BytesWritten(channel(each.getKey()), each.getValue().bytesWritten()));
  }

  /** Names a call, such as "allReduce #12", as this rank ({@code here}) or its peer would. */
  String name(Call call, long number, boolean here) {
    String name = call.kind().label() + " #" + number;
    if (!sequence.isCollective()) {
      return sending == here
          ? "send #" + number + " to rank " + sequence.to()
          : "receive #" + number + " from rank " + sequence.from();
    }
    return sequence.group() == 0 ? name : name + " of a split group of " + members.length;
  }

  void close() {
    links.values().forEach(Link::close);
  }
}
