/**
 * Faster versions of MLlib's estimators. Each runs all its iterations in one gang: a Spark stage
 * whose tasks talk to each other. Each extends MLlib's class of the same name, takes its params and
 * returns its model, so a program changes only an import.
 */
package io.sparkcollectives.ml;
