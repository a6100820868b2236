package io.sparkcollectives.mc2.internal.safetensors;

import java.io.Serializable;
import java.util.Map;

/**
 * Identifies a file as the driver saw it, so that a task can tell it from any other. Length and
 * header are not enough, because a fine-tuned model shares both with its base.
 *
 * @param sentAs the name of the file's copies, if it is sent to the executors
 * @param modified identifies a remote file, which has no copies; 0 for a local file
 * @param checksums identify a local file, of which each host may have a copy. They cover the blocks
 *     that hold the call's tensors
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
