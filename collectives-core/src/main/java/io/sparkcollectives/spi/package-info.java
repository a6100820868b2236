/**
 * All that another module may use beyond the public API: a rank's environment, a tensor's memory,
 * and settings. <b>It may change between releases.</b> Its classes hand their work to the internal
 * packages, which also use them.
 */
package io.sparkcollectives.spi;
