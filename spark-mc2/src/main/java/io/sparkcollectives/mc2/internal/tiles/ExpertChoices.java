package io.sparkcollectives.mc2.internal.tiles;

import org.jspecify.annotations.Nullable;

/**
 * The groups that a batch's rows have chosen. Row i has the topK entries from {@code i * topK} on.
 * A negative group leaves the row out.
 *
 * @param gateWeights each chosen group's factor in the row's sum; null if a row has one group
 */
public record ExpertChoices(int topK, int[] groups, double @Nullable [] gateWeights) {}
