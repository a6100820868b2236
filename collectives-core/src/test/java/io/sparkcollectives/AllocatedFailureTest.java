package io.sparkcollectives;

import io.sparkcollectives.local.LocalGroup;

/** Repeats FailureTest with segments so short that even the smallest tensors travel zero-copy. */
class AllocatedFailureTest extends FailureTest {
  @Override
  LocalGroup group(int ranks) {
    return super.group(ranks).option("internal.segmentBytes", "8");
  }

  @Override
  Tensor floats(Communicator comm, int count) {
    return comm.allocate(ElementType.FLOAT32, count);
  }
}
