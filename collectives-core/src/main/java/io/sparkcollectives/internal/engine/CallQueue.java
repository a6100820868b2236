package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.control.protocol.ChannelId;
import io.sparkcollectives.internal.control.protocol.ChannelId.Kind;
import io.sparkcollectives.internal.control.protocol.RankActivity;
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

  /** Touched only by the thread that drives the engine. */
  final Queue<Request<?>> requests = new ArrayDeque<>();

  /** Guarded by the call log. */
  long count;

  long digest;

  CallQueue(Engine engine, RankActivity.Sequence sequence, boolean sending, int[] members) {
    this.engine = engine;
    this.sequence = sequence;
    this.sending = sending;
    this.members = members;
  }

  /** A rank of the communicator, as a rank of the gang. */
  int inGang(int rank) {
    return members[rank];
  }

  int self() {
    return engine.member.identity().rank();
  }

  ChannelId channel(int peer) {
    long group = sequence.group();
    return sequence.isCollective()
        ? new ChannelId(Kind.COLLECTIVE, group, Math.min(self(), peer), Math.max(self(), peer))
        : new ChannelId(Kind.POINT_TO_POINT, group, sequence.from(), sequence.to());
  }

  /** The link to a rank of the gang; null until that rank has opened it, where that is its part. */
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

  RankActivity.Tally tally() {
    return new RankActivity.Tally(sequence, sending, count, digest);
  }

  Stream<RankActivity.Written> written() {
    return links.entrySet().stream()
        .map(
            each ->
                new RankActivity.Written(channel(each.getKey()), each.getValue().bytesWritten()));
  }

  /** Such as "allReduce #12", as this rank or the peer at the other end would name it. */
  String name(Call call, long number, boolean here) {
    String name = call.operation().label() + " #" + number;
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
