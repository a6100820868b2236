/** Opens connections and authenticates both ends, for ranks and for the driver. */
package io.sparkcollectives.internal.control.connect;
