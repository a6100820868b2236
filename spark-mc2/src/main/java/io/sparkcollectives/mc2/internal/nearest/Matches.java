package io.sparkcollectives.mc2.internal.nearest;

import java.nio.ByteBuffer;
import java.util.Iterator;

/**
 * The result for one page of queries.
 *
 * @param rows the best items' rows, by query and then by place. In a gang, reading them makes
 *     collective calls, so every rank must read them to the end
 */
public record Matches(TopKHeaps best, Iterator<ByteBuffer> rows) {}
