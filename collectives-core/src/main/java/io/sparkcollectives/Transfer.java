package io.sparkcollectives;

import io.sparkcollectives.internal.util.Checks;

/** One send or receive of {@link Communicator#batchSendRecv}. */
public final class Transfer {
  private final Tensor tensor;
  private final int peer;
  private final boolean send;

  private Transfer(Tensor tensor, int peer, boolean send) {
    this.tensor = Checks.present(tensor, "tensor");
    this.peer = peer;
    this.send = send;
  }

  /** A send of the tensor to the rank {@code peer}. */
  public static Transfer send(Tensor tensor, int peer) {
    return new Transfer(tensor, peer, true);
  }

  /** A receive into the tensor, which must have the type and size of the tensor that is sent. */
  public static Transfer receive(Tensor tensor, int peer) {
    return new Transfer(tensor, peer, false);
  }

  public Tensor tensor() {
    return tensor;
  }

  public int peer() {
    return peer;
  }

  public boolean isSend() {
    return send;
  }
}
