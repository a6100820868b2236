/** Objects and tensors as bytes, through Kryo. */
package io.sparkcollectives.internal.objects;
