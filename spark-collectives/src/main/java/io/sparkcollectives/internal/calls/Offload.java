package io.sparkcollectives.internal.calls;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import java.util.List;

/** Another library's collectives among the ranks of one communicator. No tensor is empty. */
public interface Offload {
  /** Throws IllegalArgumentException for a reduction that it lacks. */
  void checkReducer(ReduceOp op, ElementType type);

  void allReduce(Tensor data, ReduceOp op, Tensor out);

  /** In equal blocks. */
  void reduceScatter(Tensor data, ReduceOp op, Tensor out);

  void allGather(Tensor mine, Tensor out);

  void allToAll(Tensor data, Tensor out);

  void batchSendRecv(List<Transfer> transfers);
}
