/**
 * The node that carries an operator in a query plan, and its rules. All of it is Catalyst's private
 * API.
 */
package io.sparkcollectives.internal.spark.plan;
