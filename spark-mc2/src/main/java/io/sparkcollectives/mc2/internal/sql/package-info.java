/** The operators as table functions, which SQL and Python call. */
package io.sparkcollectives.mc2.internal.sql;
