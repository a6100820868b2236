/** The grouped matmul on DataFrames, and how its weights reach the executors. */
package io.sparkcollectives.mc2.internal.matmul;
