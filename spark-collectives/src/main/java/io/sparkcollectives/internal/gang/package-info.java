/** Runs gangs as Spark tasks: launch, retries, shrinking and cancelling. Start with GangJob. */
package io.sparkcollectives.internal.gang;
