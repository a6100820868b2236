/** The tile loop's stages for each public operator of {@code io.sparkcollectives.mc2}. */
package io.sparkcollectives.mc2.internal.fused;
