/** Finds and reads safetensors files, and gives their tensors as a DataFrame of weights. */
package io.sparkcollectives.mc2.internal.safetensors;
