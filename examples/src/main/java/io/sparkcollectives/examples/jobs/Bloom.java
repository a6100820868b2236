package io.sparkcollectives.examples.jobs;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.examples.input.SampleSet;
import java.io.ByteArrayOutputStream;
import java.io.Serializable;
import java.util.Locale;
import org.apache.spark.util.sketch.BloomFilter;

/** Builds Spark's own Bloom filter of all keys. The ranks merge their filters by bitwise OR. */
public record Bloom(double falsePositiveRate) implements Serializable {
  /** Returns the bytes that {@link BloomFilter#readFrom} takes. */
  public byte[] build(SampleSet samples, int ranks) {
    long count = samples.count();
    return Collectives.on(samples.rows())
        .ranks(ranks)
        .run(
            (comm, rows) -> {
              BloomFilter own = BloomFilter.create(count, falsePositiveRate);
              rows.forEach(row -> own.putString(row.key()));
              ByteArrayOutputStream out = new ByteArrayOutputStream();
              own.writeTo(out);
              // The header is the same on all ranks, so BOR leaves it as it is.
              byte[] bytes = out.toByteArray();
              comm.allReduce(Tensor.of(bytes), ReduceOp.BOR);
              if (comm.rank() == 0) {
                comm.log(
                    String.format(
                        Locale.ROOT, "merged %d filters of %,d bytes", comm.size(), bytes.length));
              }
              return bytes;
            });
  }
}
