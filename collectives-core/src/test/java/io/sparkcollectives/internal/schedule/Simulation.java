package io.sparkcollectives.internal.schedule;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;

/**
 * Runs all ranks' schedules on expressions, with no network and no buffers: a message moves only
 * while its sender and its receiver both stand at it.
 */
final class Simulation {
  /** Block {@code block} of some ranks' inputs, reduced. Equal expressions are one object. */
  static final class Expression {
    final int block;
    final BitSet ranks;
    final boolean inRankOrder;

    Expression(int block, BitSet ranks, boolean inRankOrder) {
      this.block = block;
      this.ranks = ranks;
      this.inRankOrder = inRankOrder;
    }
  }

  /** What a rank holds at first. */
  interface Inputs {
    int[] blocksOf(int rank);
  }

  private final class Rank {
    final Map<Integer, Expression> blocks = new HashMap<>();
    final Iterator<Step> steps;
    Step step;
    List<Expression> leaving;
    boolean receiving;
    int started;
    int clock;

    Rank(Schedule schedule) {
      steps = schedule.steps().iterator();
    }

    Expression read(int block) {
      verify(blocks.containsKey(block), "a block is read before it arrived");
      return blocks.get(block);
    }

    void merge(int block, Expression arrived, Step.Merge merge) {
      blocks.put(
          block,
          switch (merge) {
            case OVERWRITE -> arrived;
            case ON_LEFT -> combine(arrived, read(block));
            case ON_RIGHT -> combine(read(block), arrived);
          });
    }

    void moveOn() {
      while (leaving == null && !receiving) {
        if (step != null) {
          step.locals().forEach(local -> merge(local.into(), read(local.from()), local.merge()));
        }
        step = steps.hasNext() ? steps.next() : null;
        if (step == null) {
          return;
        }
        checkOverlap(step);
        started = clock;
        receiving = step.receive() != null;
        leaving =
            step.send() == null
                ? null
                : Arrays.stream(step.send().blocks()).mapToObj(this::read).toList();
      }
    }
  }

  private final List<Rank> ranks = new ArrayList<>();
  private final Map<List<Expression>, Expression> known = new HashMap<>();
  private final boolean reducesAcrossBlocks;
  private long blocksSent;

  /**
   * {@code reducesAcrossBlocks} is for schedules in which block r is the whole of rank r's input.
   */
  Simulation(List<Schedule> schedules, Inputs inputs, boolean reducesAcrossBlocks) {
    this.reducesAcrossBlocks = reducesAcrossBlocks;
    for (Schedule schedule : schedules) {
      Rank rank = new Rank(schedule);
      BitSet own = new BitSet();
      own.set(ranks.size());
      Arrays.stream(inputs.blocksOf(ranks.size()))
          .forEach(block -> rank.blocks.put(block, new Expression(block, own, true)));
      ranks.add(rank);
      rank.moveOn();
    }
    boolean moved = true;
    while (moved) {
      moved = false;
      for (int sender = 0; sender < ranks.size(); sender++) {
        moved |= deliver(sender);
      }
    }
    verify(ranks.stream().allMatch(rank -> rank.step == null), "the ranks deadlock");
  }

  private boolean deliver(int sender) {
    Rank from = ranks.get(sender);
    Rank to = from.leaving == null ? null : ranks.get(from.step.send().peer());
    if (to == null || !to.receiving || to.step.receive().peer() != sender) {
      return false;
    }
    Step.Receive receive = to.step.receive();
    verify(
        Arrays.equals(from.step.send().blocks(), receive.blocks()),
        "the two ends mean different blocks");
    for (int i = 0; i < receive.blocks().length; i++) {
      to.merge(receive.blocks()[i], from.leaving.get(i), receive.merge());
    }
    blocksSent += receive.blocks().length;
    int round = Math.max(from.started, to.started) + 1;
    from.clock = Math.max(from.clock, round);
    to.clock = Math.max(to.clock, round);
    from.leaving = null;
    to.receiving = false;
    from.moveOn();
    to.moveOn();
    return true;
  }

  /** The engine holds a receive back only where it writes exactly what the send reads. */
  private static void checkOverlap(Step step) {
    if (step.send() != null && step.receive() != null && !step.overwritesSend()) {
      BitSet sent = new BitSet();
      int least = Arrays.stream(step.send().blocks()).min().orElse(0);
      Arrays.stream(step.send().blocks()).forEach(block -> sent.set(block - least));
      verify(
          Arrays.stream(step.receive().blocks())
              .noneMatch(block -> block >= least && sent.get(block - least)),
          "a step overwrites part of what it sends");
    }
  }

  private Expression combine(Expression left, Expression right) {
    verify(!left.ranks.intersects(right.ranks), "an input is counted twice");
    verify(reducesAcrossBlocks || left.block == right.block, "different blocks are combined");
    return known.computeIfAbsent(
        List.of(left, right),
        unused -> {
          BitSet both = (BitSet) left.ranks.clone();
          both.or(right.ranks);
          boolean ordered =
              left.inRankOrder
                  && right.inRankOrder
                  && left.ranks.length() <= right.ranks.nextSetBit(0);
          return new Expression(left.block, both, ordered);
        });
  }

  /** A result, which must be the given block of the ranks {@code from} to {@code to}, exclusive. */
  Expression result(int rank, int block, int from, int to) {
    Expression found = ranks.get(rank).read(block);
    verify(reducesAcrossBlocks || found.block == block, "a block is in the wrong place");
    verify(
        found.ranks.nextSetBit(0) == from
            && found.ranks.length() == to
            && found.ranks.cardinality() == to - from,
        "an input is missing");
    return found;
  }

  int rounds() {
    return ranks.stream().mapToInt(rank -> rank.clock).max().orElseThrow();
  }

  long blocksSent() {
    return blocksSent;
  }

  static void verify(boolean holds, String otherwise) {
    if (!holds) {
      throw new AssertionError(otherwise);
    }
  }
}
