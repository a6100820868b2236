/** The core's settings, and the types of their values. */
package io.sparkcollectives.internal.settings;
