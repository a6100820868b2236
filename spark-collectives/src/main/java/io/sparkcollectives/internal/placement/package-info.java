/** Moves rows and items to their ranks, and caches a task's items for reading again. */
package io.sparkcollectives.internal.placement;
