/** The calls of CUDA and cuBLAS. */
package io.sparkcollectives.blas.cuda;
