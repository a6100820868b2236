/** A rank's side: it joins its gang, sends heartbeats and opens links to its peers. */
package io.sparkcollectives.internal.control.rank;
