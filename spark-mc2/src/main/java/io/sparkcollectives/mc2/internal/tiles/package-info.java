/** The loop that overlaps products with transfers, and each operator's stages in it. */
package io.sparkcollectives.mc2.internal.tiles;
