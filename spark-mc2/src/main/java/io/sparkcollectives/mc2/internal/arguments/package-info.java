/** What users give the operators: checks of arguments, immutable builders, and settings. */
package io.sparkcollectives.mc2.internal.arguments;
