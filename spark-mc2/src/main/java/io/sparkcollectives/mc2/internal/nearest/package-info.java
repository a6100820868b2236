/** The search for nearest neighbours as a join of two DataFrames. */
package io.sparkcollectives.mc2.internal.nearest;
