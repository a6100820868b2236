/** What a tensor's memory is made of: shapes, 16-bit floats and files in shared memory. */
package io.sparkcollectives.internal.storage;
