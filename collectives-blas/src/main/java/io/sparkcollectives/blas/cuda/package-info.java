/** NVIDIA's GPUs, through the CUDA runtime and cuBLAS. */
package io.sparkcollectives.blas.cuda;
