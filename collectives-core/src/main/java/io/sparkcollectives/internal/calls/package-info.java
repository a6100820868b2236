/**
 * The Communicator and its views. It checks a call's arguments and turns it into work for the
 * engine.
 */
package io.sparkcollectives.internal.calls;
