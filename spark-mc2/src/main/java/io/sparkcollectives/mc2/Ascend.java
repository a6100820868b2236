package io.sparkcollectives.mc2;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.blas.ascend.HcclGroups;

/**
 * HCCL's own collectives, on the Ascend devices that the ranks were given. Not yet run on an NPU.
 */
public final class Ascend {
  private Ascend() {}

  /**
   * A collective call. Gives a view whose blocking allReduce, reduceScatter, allGather, allToAll
   * and batchSendRecv copy their tensors to the device and call HCCL. Its other calls use our own
   * transports. A group that is split from it uses HCCL too. Forcing an algorithm on it switches to
   * our transports, with a warning. The views and fused operators of a group share one HCCL
   * communicator, until the gang ends.
   *
   * @throws IllegalArgumentException if a rank lacks a device of its own, or CANN
   */
  public static Communicator hccl(Communicator comm) {
    return HcclGroups.view(comm);
  }
}
