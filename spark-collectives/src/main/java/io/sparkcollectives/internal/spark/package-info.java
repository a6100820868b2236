/** Every use of Spark's private API, and nothing else. SparkProbe checks all of it once. */
package io.sparkcollectives.internal.spark;
