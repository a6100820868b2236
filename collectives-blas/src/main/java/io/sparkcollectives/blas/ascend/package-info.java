/** Huawei's Ascend NPUs, through the toolkit CANN and its collectives library HCCL. */
package io.sparkcollectives.blas.ascend;
