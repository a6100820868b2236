package io.sparkcollectives.mc2.internal.checkpoint;

import java.io.Serializable;
import java.util.Map;

/**
 * A file as the driver saw it, by which a rank tells it from any other. Length and header are not
 * enough, because a tuned model shares both with its base.
 *
 * @param sentAs the name of its copies, if it is sent to the executors
 * @param modified identifies a remote file, of which there is only one; 0 for a local file
 * @param checksums identify a local file, of which each host may have a copy. They are by block,
 *     for all blocks with a tensor that the call uses
 */
public record StoredFile(
    String path,
    String sentAs,
    long length,
    long headerEnd,
    long headerChecksum,
    long modified,
    Map<Long, Long> checksums)
    implements Serializable {}
