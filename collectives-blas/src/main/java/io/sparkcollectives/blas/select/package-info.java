/** Chooses the device that a rank or a task multiplies on. */
package io.sparkcollectives.blas.select;
