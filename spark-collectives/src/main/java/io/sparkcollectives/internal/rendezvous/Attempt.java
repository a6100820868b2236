package io.sparkcollectives.internal.rendezvous;

import java.io.Serializable;

/** Names a gang: one attempt of one stage of one operation. */
public record Attempt(long operation, int stage, int number) implements Serializable {}
