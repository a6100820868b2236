package io.sparkcollectives.internal.control.protocol;

import java.io.Serializable;

/** Identifies a gang: one attempt of one stage of one operation. */
public record Attempt(long operation, int stage, int number) implements Serializable {}
