/** Launches, retries and cancels gangs as Spark's tasks. */
package io.sparkcollectives.internal.gang;
