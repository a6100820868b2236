/** Operators as nodes of Catalyst's query plans, their rules, and SQL's table functions. */
package io.sparkcollectives.internal.spark.plan;
