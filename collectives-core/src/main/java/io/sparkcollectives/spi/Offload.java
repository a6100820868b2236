package io.sparkcollectives.spi;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import java.util.List;
import java.util.function.Function;

/** Another library's collectives among the ranks of one communicator. No tensor is empty. */
public interface Offload {
  /**
   * A collective call. Gives a view whose calls of this interface go to the library.
   *
   * @param connect a collective call for one group of ranks: this, and any that is split from it
   */
  static Communicator view(Communicator comm, Function<Communicator, Offload> connect) {
    return Rank.Backend.of(comm).offloaded(connect);
  }

  /** Throws IllegalArgumentException for a reduction that it lacks. */
  void checkReducer(ReduceOp op, ElementType type);

  void allReduce(Tensor data, ReduceOp op, Tensor out);

  /** In equal blocks. */
  void reduceScatter(Tensor data, ReduceOp op, Tensor out);

  void allGather(Tensor mine, Tensor out);

  void allToAll(Tensor data, Tensor out);

  void batchSendRecv(List<Transfer> transfers);
}
