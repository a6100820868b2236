// May import: api, spi, mc2, mc2.internal.device, mc2.internal.settings.

/** The calls of CANN and HCCL. */
package io.sparkcollectives.mc2.internal.device.ascend;
