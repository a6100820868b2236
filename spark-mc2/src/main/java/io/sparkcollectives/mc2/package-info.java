// May import: api, spi, mc2.internal.device, mc2.internal.device.ascend, mc2.internal.tiles.

/** Operators that overlap matmul with communication, on one rank's tensors. */
package io.sparkcollectives.mc2;
