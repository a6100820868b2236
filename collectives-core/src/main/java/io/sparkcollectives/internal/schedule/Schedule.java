package io.sparkcollectives.internal.schedule;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * One rank's steps in one algorithm, which cuts the data into {@code blocks} blocks.
 *
 * @param concurrent whether all steps start together: none needs another or shares its peers
 */
public record Schedule(int blocks, List<Step> steps, boolean concurrent) {
  public Schedule(int blocks, List<Step> steps) {
    this(blocks, steps, false);
  }

  /**
   * Whether a step swaps blocks with one peer and reduces them, and the next only swaps them back.
   * That holds for both partners or for neither.
   */
  public boolean swapsBackAfter(int index) {
    if (index + 1 >= steps.size()) {
      return false;
    }
    Step step = steps.get(index);
    Step next = steps.get(index + 1);
    Step.Send send = step.send();
    Step.Receive receive = step.receive();
    return send != null
        && receive != null
        && send.peer() == receive.peer()
        && receive.merge() != Step.Merge.OVERWRITE
        && !step.overwritesSend()
        && step.locals().isEmpty()
        && next.isReverseOf(step);
  }

  /** Whether each block is one rank's whole input, and the last step folds them locally. */
  public boolean foldsBlocks() {
    return !steps.isEmpty() && !steps.get(steps.size() - 1).locals().isEmpty();
  }

  Schedule then(Schedule next) {
    return new Schedule(blocks, Stream.concat(steps.stream(), next.steps.stream()).toList());
  }

  /** Runs the steps backwards: a reduce becomes a broadcast, and a gather a scatter. */
  Schedule reversed() {
    List<Step> backwards = new ArrayList<>(steps.stream().map(Step::reversed).toList());
    Collections.reverse(backwards);
    return new Schedule(blocks, backwards);
  }

  /** Embeds this schedule in a larger group: maps each peer, and each block to its parts. */
  Schedule renumbered(int newBlocks, IntUnaryOperator peers, IntFunction<int[]> parts) {
    UnaryOperator<int[]> expand =
        numbers ->
            Arrays.stream(numbers).flatMap(block -> Arrays.stream(parts.apply(block))).toArray();
    List<Step> mapped = new ArrayList<>();
    for (Step step : steps) {
      Step.Send out = step.send();
      Step.Receive in = step.receive();
      if (out != null) {
        out = new Step.Send(peers.applyAsInt(out.peer()), expand.apply(out.blocks()));
      }
      if (in != null) {
        in = new Step.Receive(peers.applyAsInt(in.peer()), expand.apply(in.blocks()), in.merge());
      }
      mapped.add(new Step(out, in, List.of()));
    }
    return new Schedule(newBlocks, mapped);
  }

  /** {@code count} block numbers from {@code first} on, wrapping round at {@code size}. */
  static int[] around(int first, int count, int size) {
    return IntStream.range(first, first + count).map(i -> Math.floorMod(i, size)).toArray();
  }
}
