package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.ElementType;
import java.io.Serializable;

/** What every rank of a DataFrame operator is told about the weights. */
record ShardingSpec(Groups groups, Layout layout, int ranks, ElementType type)
    implements Serializable {}
