package io.sparkcollectives.spi;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import java.util.List;
import java.util.function.Function;

/** Collectives that another library, such as HCCL, runs for one group. No tensor is empty. */
public interface Offload {
  /**
   * Makes a view whose calls of this interface go to the library. This is a collective call.
   *
   * @param connect a collective call that connects one group: this one, and any split from it
   */
  static Communicator view(Communicator comm, Function<Communicator, Offload> connect) {
    return Rank.Backend.of(comm).offloaded(connect);
  }

  /** Throws IllegalArgumentException for a reduction that the library lacks. */
  void checkReducer(ReduceOp op, ElementType type);

  void allReduce(Tensor data, ReduceOp op, Tensor out);

  /** Gives each rank one of the equal blocks of the reduction. */
  void reduceScatter(Tensor data, ReduceOp op, Tensor out);

  void allGather(Tensor mine, Tensor out);

  void allToAll(Tensor data, Tensor out);

  void batchSendRecv(List<Transfer> transfers);
}
