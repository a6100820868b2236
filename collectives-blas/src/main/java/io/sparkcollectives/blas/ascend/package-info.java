/** The calls of CANN and HCCL. */
package io.sparkcollectives.blas.ascend;
