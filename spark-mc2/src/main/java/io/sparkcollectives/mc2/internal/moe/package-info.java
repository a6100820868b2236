/** {@code Mc2.moe}: a mixture-of-experts block of a Hugging Face checkpoint, on a DataFrame. */
package io.sparkcollectives.mc2.internal.moe;
