package io.sparkcollectives.mc2.internal.nearest;

import java.nio.ByteBuffer;
import java.util.Iterator;

/**
 * The result for a range of a page's queries.
 *
 * @param first the place in the page of the query that is number 0 in {@code best}
 * @param end the place after the last query
 * @param rows the best items' rows, by query and then by place. In a gang, reading them makes
 *     collective calls, so every rank must read them to the end
 */
public record Matches(int first, int end, TopKHeaps best, Iterator<ByteBuffer> rows) {}
