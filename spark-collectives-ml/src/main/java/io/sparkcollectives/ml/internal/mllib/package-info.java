/**
 * Every use of the members that MLlib declares private or protected in Scala, and that Java sees as
 * public. They may change with any release of Spark.
 */
package io.sparkcollectives.ml.internal.mllib;
