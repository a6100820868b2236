package io.sparkcollectives.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class SendWindowTest {
  private static final long MIB = 1 << 20;
  private static final long MICROSECOND = 1000;

  private final SendWindow window = new SendWindow();

  @Test
  void theSendFollowsAPeerThatKeepsSending() {
    for (int i = 0; i < 100; i++) {
      assertThat(window.isOpen(MIB, i, MICROSECOND * 90 * i)).isFalse();
    }
    assertThat(window.isOpen(MIB, MIB - 1000, 9000 * MICROSECOND)).isTrue();
  }

  @Test
  void aSilentPeerHoldsAGibibyteBackForUnderTwoMilliseconds() {
    long now = 0;
    while (!window.isOpen(1024 * MIB, 0, now)) {
      now += 10 * MICROSECOND;
      assertThat(now).isLessThan(2000 * MICROSECOND);
    }
    window.reset();
    assertThat(window.isOpen(MIB, 0, now)).isFalse();
  }
}
