/** Interfaces and settings for matrix products. The subpackages implement them. */
package io.sparkcollectives.blas;
