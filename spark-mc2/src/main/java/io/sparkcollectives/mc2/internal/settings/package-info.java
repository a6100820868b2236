/** The settings of devices and tiles, which the core finds as a service. */
package io.sparkcollectives.mc2.internal.settings;
