package io.sparkcollectives.mc2.internal.search;

import java.nio.ByteBuffer;
import java.util.Iterator;

/**
 * The result for one page of queries.
 *
 * @param rows those of the best items, query by query and place by place. In a gang they arrive as
 *     they are read, through collective calls, so every rank must read them to their end
 */
public record Matches(Best best, Iterator<ByteBuffer> rows) {}
