/** What the ranks compute for each estimator. */
package io.sparkcollectives.ml.internal.solve;
