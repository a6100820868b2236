// May import: api, spi, mc2.internal.device.

/** The calls of CUDA and cuBLAS. */
package io.sparkcollectives.mc2.internal.device.cuda;
