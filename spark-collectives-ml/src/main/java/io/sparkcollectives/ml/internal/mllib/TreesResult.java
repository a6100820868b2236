package io.sparkcollectives.ml.internal.mllib;

import java.io.Serializable;
import java.util.List;

/**
 * What a fit of trees sends to the driver.
 *
 * @param categories each feature's number of categories, or 0; features beyond its end have none
 * @param classes 0 if the trees are regression trees
 */
public record TreesResult(List<Tree> trees, int features, int[] categories, int classes)
    implements Serializable {}
