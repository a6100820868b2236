/** What ranks and the driver tell each other, and the channel that carries it. */
package io.sparkcollectives.internal.control.protocol;
