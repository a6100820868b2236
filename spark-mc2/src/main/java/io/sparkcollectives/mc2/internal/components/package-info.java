/** The connected components of a table of pairs, by union-find in one gang. */
package io.sparkcollectives.mc2.internal.components;
