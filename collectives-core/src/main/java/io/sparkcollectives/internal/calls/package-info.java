/** The Communicator and its views, which check a call's arguments and plan it for the engine. */
package io.sparkcollectives.internal.calls;
