/**
 * MLlib's estimators, trained in one gang. Each extends the class of its name, takes its params and
 * gives its model, so a program changes only an import.
 */
package io.sparkcollectives.ml;
