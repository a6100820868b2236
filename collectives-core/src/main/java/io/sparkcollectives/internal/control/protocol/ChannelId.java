package io.sparkcollectives.internal.control.protocol;

import java.io.Serializable;

/** Identifies one connection of a gang. Ranks are numbered as in the whole gang. */
public record ChannelId(ChannelKind kind, long group, int dialer, int acceptor)
    implements Serializable {
  public enum ChannelKind {
    /** Between a rank and the driver. */
    CONTROL,
    /** Both ways, for one communicator's collectives. The lower rank dials. */
    COLLECTIVE,
    /** One way, for sends. The sender dials, so a small send need not wait for its receiver. */
    POINT_TO_POINT
  }
}
