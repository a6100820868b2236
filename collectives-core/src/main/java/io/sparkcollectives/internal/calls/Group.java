package io.sparkcollectives.internal.calls;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.internal.control.protocol.RankActivity;
import io.sparkcollectives.internal.engine.CallQueue;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.objects.ObjectCodec;
import io.sparkcollectives.internal.schedule.AlgorithmTable;
import io.sparkcollectives.internal.schedule.Collective;
import io.sparkcollectives.internal.schedule.Hosts;
import io.sparkcollectives.internal.schedule.Schedule;
import io.sparkcollectives.internal.util.Fingerprint;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** The ranks of one communicator, and the queues that their calls run in. Its views share it. */
final class Group {
  final RankContext context;
  final ObjectCodec codec;
  final int rank;
  final CallQueue collectives;
  final AllReduceCache allReduces = new AllReduceCache();
  final Hosts hosts;

  /** As far as hosts and settings tell, so all members agree on it. */
  final boolean sharesMemory;

  private final long id;
  private final int[] members;
  private final Map<Integer, CallQueue> transfers = new HashMap<>();
  private final Map<Key, Schedule> schedules = new HashMap<>();
  private int children;

  private record Key(Collective collective, Algorithm algorithm, int root, boolean byHost) {}

  /** {@code members} are ranks of the gang. */
  Group(RankContext context, ObjectCodec codec, long id, int[] members, int rank) {
    this.context = context;
    this.codec = codec;
    this.id = id;
    this.members = members;
    this.rank = rank;
    this.hosts =
        new Hosts(
            Arrays.stream(members)
                .mapToLong(member -> context.member().peer(member).machine())
                .toArray());
    this.sharesMemory = hosts.count() == 1 && context.member().sharesMemory();
    this.collectives =
        context.engine().newQueue(new RankActivity.Sequence(id, -1, -1), false, members);
  }

  int size() {
    return members.length;
  }

  /** Every member derives the same id without a word, because all split in the same order. */
  synchronized Group child(int color, int[] ranks) {
    long childId = Fingerprint.mix(Fingerprint.mix(id, ++children), color);
    int position = Arrays.stream(ranks).boxed().toList().indexOf(rank);
    return new Group(
        context, codec, childId, Arrays.stream(ranks).map(r -> members[r]).toArray(), position);
  }

  synchronized CallQueue transferQueue(int peer, boolean sending) {
    RankActivity.Sequence pair =
        new RankActivity.Sequence(
            id, members[sending ? rank : peer], members[sending ? peer : rank]);
    return transfers.computeIfAbsent(
        sending ? peer : ~peer, unused -> context.engine().newQueue(pair, sending, members));
  }

  /** If {@code byHost}, the entry is for the hosts' leaders. */
  synchronized Schedule schedule(AlgorithmTable.Entry entry, int root, boolean byHost) {
    // Schedules grow with the rank count, and there is one for every root.
    if (schedules.size() > 256) {
      schedules.clear();
    }
    return schedules.computeIfAbsent(
        new Key(entry.collective(), entry.algorithm(), root, byHost),
        unused ->
            byHost ? hosts.build(entry, rank, root) : entry.builder().build(rank, size(), root));
  }
}
