package io.sparkcollectives.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Random;
import org.junit.jupiter.api.Test;

class HeaderTest {
  private static final Header HEADER =
      new Header(
          7,
          3,
          4000,
          Call.of(CallKind.REDUCE)
              .values(ElementType.FLOAT32, 1000)
              .reducing(ReduceOp.MAX)
              .rootedAt(2));

  private static ByteBuffer written() {
    ByteBuffer bytes = ByteBuffer.allocate(Header.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    HEADER.write(bytes, 0, 12, false);
    return bytes;
  }

  @Test
  void readsBackWhatWasWritten() {
    assertThat(HEADER.matches(written(), 0, 12)).isTrue();
    assertThat(Header.read(written(), 0)).contains(new Header.Numbered(HEADER, 12));
  }

  @Test
  void aDamagedHeaderNeverMatchesAndCanAlwaysBeDescribed() {
    Random random = new Random(3);
    for (int i = 0; i < 50_000; i++) {
      ByteBuffer bytes = written();
      for (int changes = 1 + random.nextInt(6); changes > 0; changes--) {
        bytes.put(random.nextInt(Header.BYTES), (byte) random.nextInt());
      }
      // The rest is the reducer's name, which is only for show.
      assertThat(HEADER.matches(bytes, 0, 12))
          .isEqualTo(bytes.slice(0, 56).equals(written().slice(0, 56)));
      assertThat(Header.read(bytes, 0).map(found -> found.header().call().arguments()).orElse(""))
          .hasSizeLessThan(200);
    }
  }
}
