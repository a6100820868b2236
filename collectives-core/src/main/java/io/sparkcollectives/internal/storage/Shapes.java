package io.sparkcollectives.internal.storage;

import io.sparkcollectives.internal.util.Checks;
import java.util.Arrays;

/** Arithmetic on the dimensions of tensors. */
public final class Shapes {
  public static final int MAX_DIMENSIONS = 16;

  private Shapes() {}

  /** The number of elements; refuses a shape that no tensor can have. */
  public static int size(int[] shape) {
    if (shape.length == 0 || shape.length > MAX_DIMENSIONS) {
      throw Checks.badArgument(
          "A shape has 1 to %d dimensions; found %d.", MAX_DIMENSIONS, shape.length);
    }
    long product = 1;
    boolean empty = false;
    for (int dimension : shape) {
      if (dimension < 0) {
        throw Checks.badArgument("Shape %s has a negative dimension.", Arrays.toString(shape));
      }
      empty |= dimension == 0;
      product *= Math.max(dimension, 1);
      if (product > Integer.MAX_VALUE) {
        throw Checks.badArgument(
            "Shape %s is too large: a tensor holds up to 2^31 - 1 elements.",
            Arrays.toString(shape));
      }
    }
    return empty ? 0 : (int) product;
  }

  /** The number of elements in one row, which is one index of axis 0. */
  public static int rowSize(int[] shape) {
    int size = 1;
    for (int axis = 1; axis < shape.length; axis++) {
      size *= shape[axis];
    }
    return size;
  }

  public static int[] withRows(int[] shape, int rows) {
    int[] result = shape.clone();
    result[0] = rows;
    return result;
  }
}
