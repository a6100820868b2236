/** What CUDA and Ascend share: streams, their threads, and loading a vendor's libraries. */
package io.sparkcollectives.blas.accelerator;
