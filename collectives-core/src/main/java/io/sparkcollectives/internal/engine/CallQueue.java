package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.control.protocol.ChannelId;
import io.sparkcollectives.internal.control.protocol.RankActivity;
import io.sparkcollectives.internal.control.rank.GangMember;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.PeerFiles;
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
  final PeerFiles peerFiles;
  private final GangMember member;
  private final RankActivity.Sequence sequence;
  private final boolean sending;
  private final int[] members;
  private final int socketBufferBytes;
  private final Map<Integer, Link> links = new ConcurrentHashMap<>();

  /** Touched only by the thread that drives the engine. */
  final Queue<Request<?>> requests = new ArrayDeque<>();

  /** Guarded by the call log. */
  long count;

  long digest;

  CallQueue(
      GangMember member,
      PeerFiles peerFiles,
      RankActivity.Sequence sequence,
      boolean sending,
      int[] members,
      int socketBufferBytes) {
    this.member = member;
    this.peerFiles = peerFiles;
    this.sequence = sequence;
    this.sending = sending;
    this.members = members;
    this.socketBufferBytes = socketBufferBytes;
  }

  RankActivity.Sequence sequence() {
    return sequence;
  }

  boolean isSending() {
    return sending;
  }

  /** A rank of the communicator, as a rank of the gang. */
  int inGang(int rank) {
    return members[rank];
  }

  int self() {
    return member.identity().rank();
  }

  ChannelId channel(int peer) {
    return sequence.isCollective()
        ? new ChannelId(
            ChannelId.Kind.COLLECTIVE,
            sequence.group(),
            Math.min(self(), peer),
            Math.max(self(), peer))
        : new ChannelId(
            ChannelId.Kind.POINT_TO_POINT, sequence.group(), sequence.from(), sequence.to());
  }

  /** The link to a rank of the gang; null until that rank has opened it, where that is its part. */
  @Nullable Link link(int peer) throws IOException {
    Link link = links.get(peer);
    if (link == null) {
      link = member.connect(channel(peer), sequence.isCollective() ? self() < peer : sending);
      if (link == null) {
        return null;
      }
      links.put(peer, link);
      if (socketBufferBytes > 0) {
        link.socket().setOption(StandardSocketOptions.SO_SNDBUF, socketBufferBytes);
        link.socket().setOption(StandardSocketOptions.SO_RCVBUF, socketBufferBytes);
      }
    }
    return link;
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
