/** Matrix products on the CPU: oneDNN, OpenBLAS, and Breeze's BLAS as the fallback. */
package io.sparkcollectives.blas.cpu;
