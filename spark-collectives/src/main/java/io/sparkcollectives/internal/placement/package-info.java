/** Decides which rank gets which rows, and keeps a task's rows for reading again. */
package io.sparkcollectives.internal.placement;
