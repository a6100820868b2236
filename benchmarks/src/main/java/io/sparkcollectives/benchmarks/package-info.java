/** The benchmarks behind docs/performance.md. A "peer" is another library that we compare with. */
package io.sparkcollectives.benchmarks;
