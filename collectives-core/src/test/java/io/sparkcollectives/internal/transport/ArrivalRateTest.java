package io.sparkcollectives.internal.transport;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class ArrivalRateTest {
  private static final long GIGABIT = 125_000;
  private final ArrivalRate rate = new ArrivalRate();
  private long now;
  private long read;

  private void arrive(int millis, long bytesPerMilli) {
    for (int i = 0; i < millis; i++) {
      now += 1_000_000;
      read += bytesPerMilli;
      rate.starved(now, read);
    }
  }

  @Test
  void onlyTheLongMessagesOfASlowLinkAreAwaitedAsleep() {
    arrive(10, GIGABIT);
    assertThat(rate.nap(1 << 20, 1)).isEqualTo(1);
    assertThat(rate.nap(100_000, 4)).isZero();
    assertThat(rate.isWorthSleeping(100_000)).isTrue();
    assertThat(rate.isWorthSleeping(8)).isFalse();
    arrive(1, 10 * GIGABIT);
    assertThat(rate.nap(1 << 30, 4)).isZero();
    assertThat(rate.isWorthSleeping(1 << 30)).isFalse();
  }

  @Test
  void aSilentLinkIsNotPolled() {
    arrive(10, GIGABIT);
    arrive(1, 0);
    assertThat(rate.nap(1 << 20, 4)).isZero();
  }

  @Test
  void aNapEndsBeforeTheMessageHasArrived() {
    arrive(10, GIGABIT);
    assertThat(rate.nap(1 << 30, 4)).isEqualTo(4);
    assertThat(rate.nap(3 * GIGABIT - 1, 4)).isEqualTo(2);
    arrive(1, 3 * GIGABIT);
    assertThat(rate.nap(7 * GIGABIT, 4)).isEqualTo(2);
    arrive(1, GIGABIT / 5); // A message has begun late in this window.
    assertThat(rate.nap(2 * GIGABIT, 4)).isEqualTo(2);
  }

  @Test
  void longNapsEndOnceTheLinkIsFast() {
    arrive(10, GIGABIT);
    long millis = rate.nap(1 << 30, 4);
    now += millis * 1_100_000;
    read += millis * 10 * GIGABIT;
    rate.starved(now, read);
    assertThat(millis).isEqualTo(4);
    assertThat(rate.nap(1 << 30, 4)).isZero();
  }
}
