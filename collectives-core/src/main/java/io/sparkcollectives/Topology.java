package io.sparkcollectives;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;

/**
 * A tree for reduce and broadcast. Every rank but the root has one successor, and one time step at
 * which it sends its partial result there. Steps increase strictly along each path to the root;
 * they need not start at 0 and may leave gaps.
 */
public final class Topology implements Serializable {
  private static final long serialVersionUID = 1;

  private final int[] successor;
  private final int[] step;
  private final int root;

  private Topology(int[] successor, int[] step) {
    this.successor = successor;
    this.step = step;
    this.root = TopologyRules.check(successor, step);
  }

  /** Your own tree, from each rank's successor and step. The root's successor is -1. */
  public static Topology of(int[] successor, int[] step) {
    return new Topology(
        Checks.present(successor, "successor").clone(), Checks.present(step, "step").clone());
  }

  /** Every rank sends to the root. */
  public static Topology star(int size, int root) {
    return rooted(size, root, v -> 0, v -> 0);
  }

  /** A chain from the root through the following ranks, each of which sends to the one before. */
  public static Topology chain(int size, int root) {
    return rooted(size, root, v -> v - 1, v -> size - 1 - v);
  }

  /** A binomial tree: {@link #kNomial} with k = 2. */
  public static Topology binomial(int size, int root) {
    return kNomial(size, root, 2);
  }

  /** A tree in which, at each step, the first of every {@code k} remaining ranks gets the rest. */
  public static Topology kNomial(int size, int root, int k) {
    require(k >= 2, "k is %d; a k-nomial tree needs 2 or more.", k);
    return rooted(
        size,
        root,
        v -> v - v / lowestPlace(v, k) % k * lowestPlace(v, k),
        v -> depth(lowestPlace(v, k) - 1, place -> place / k));
  }

  /** The place value of the lowest digit of {@code v} in base {@code k} that is not zero. */
  private static int lowestPlace(int v, int k) {
    return v % k == 0 ? k * lowestPlace(v / k, k) : 1;
  }

  /** A tree in which every rank has up to {@code k} children, filled level by level. */
  public static Topology kAry(int size, int root, int k) {
    require(k >= 1, "k is %d; a k-ary tree needs 1 or more.", k);
    IntUnaryOperator parent = v -> (v - 1) / k;
    int height = depth(size - 1, parent);
    return rooted(size, root, parent, v -> height - depth(v, parent));
  }

  private static int depth(int node, IntUnaryOperator parent) {
    int depth = 0;
    for (int v = node; v > 0; v = parent.applyAsInt(v)) {
      depth++;
    }
    return depth;
  }

  /** Rotates the ranks of a tree that is rooted at 0, so that its root is {@code root}. */
  private static Topology rooted(
      int size, int root, IntUnaryOperator parent, IntUnaryOperator time) {
    require(size >= 1, "size is %d; expected 1 or more.", size);
    require(0 <= root && root < size, "root is %d; expected 0 to %d.", root, size - 1);
    int[] successor = new int[size];
    int[] step = new int[size];
    successor[root] = -1;
    for (int v = 1; v < size; v++) {
      successor[(v + root) % size] = (parent.applyAsInt(v) + root) % size;
      step[(v + root) % size] = time.applyAsInt(v);
    }
    return new Topology(successor, step);
  }

  public int size() {
    return successor.length;
  }

  public int root() {
    return root;
  }

  /** Where a rank sends its partial result; -1 for the root. */
  public int successor(int rank) {
    return successor[rank];
  }

  /** The time step at which a rank sends to its successor. The root's step is ignored. */
  public int step(int rank) {
    return step[rank];
  }

  @Override
  public String toString() {
    return "Topology(successor %s, step %s)"
        .formatted(Arrays.toString(successor), Arrays.toString(step));
  }
}
