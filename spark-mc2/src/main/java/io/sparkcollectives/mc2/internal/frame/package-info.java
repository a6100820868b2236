/** What the DataFrame operators share: the choice of a layout, memory limits, and the row loop. */
package io.sparkcollectives.mc2.internal.frame;
