// May import: api, spi, mc2, mc2.internal.device.ascend, mc2.internal.device.cuda,
// mc2.internal.settings.

/**
 * oneDNN, OpenBLAS, Breeze and the accelerators behind one interface. Only Devices, which chooses
 * among them, names the vendors' packages.
 */
package io.sparkcollectives.mc2.internal.device;
