/**
 * oneDNN, OpenBLAS, Breeze and the accelerators behind one interface. Only Devices, which chooses
 * among them, names the vendors' packages.
 */
package io.sparkcollectives.blas;
