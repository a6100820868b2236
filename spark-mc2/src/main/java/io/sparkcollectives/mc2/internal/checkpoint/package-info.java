/** Finds and reads safetensors files and their config.json. */
package io.sparkcollectives.mc2.internal.checkpoint;
