/** Opens connections and proves both their ends. Ranks and the driver both run it. */
package io.sparkcollectives.internal.control.connect;
