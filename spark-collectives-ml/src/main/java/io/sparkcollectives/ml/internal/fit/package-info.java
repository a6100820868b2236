/** What all estimators share: their interface, the launch of a gang, and the training loop. */
package io.sparkcollectives.ml.internal.fit;
