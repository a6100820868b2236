/**
 * What other modules may use beyond the public API: plain data, helpers for tensors, and interfaces
 * that the engine implements. <b>It may change between releases.</b>
 */
package io.sparkcollectives.spi;
