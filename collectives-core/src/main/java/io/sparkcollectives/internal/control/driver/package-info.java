/** The driver's side: it introduces a gang's ranks, watches them and gives them one verdict. */
package io.sparkcollectives.internal.control.driver;
