/**
 * Decision trees, random forests and boosted trees. {@code TreeGrower} grows one tree on {@code
 * BinnedRows}, level by level, and the two trainers say which rows it sees and what it fits.
 */
package io.sparkcollectives.ml.internal.trees;
