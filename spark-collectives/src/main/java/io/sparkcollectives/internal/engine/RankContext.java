package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.rendezvous.Failure;
import io.sparkcollectives.internal.rendezvous.Member;
import io.sparkcollectives.internal.rendezvous.Seat;
import io.sparkcollectives.internal.settings.Settings;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;

/** One rank, from joining its gang to leaving it: what all its communicators share. */
public final class RankContext implements AutoCloseable {
  private final Settings settings;
  private final int cores;
  private final Member member;
  private final Tracker tracker;
  private final Engine engine;

  private final Map<String, String> resources;
  private final Set<Runnable> cleanUps = ConcurrentHashMap.newKeySet();

  /**
   * Must be made on the rank's own thread.
   *
   * @param resources the address of this rank's device, for each name such as "gpu"
   */
  public RankContext(Seat seat, Settings settings, int cores, Map<String, String> resources) {
    this.resources = resources;
    this.settings = settings;
    this.cores = cores;
    this.member = new Member(seat);
    this.tracker = new Tracker(!settings.get(Settings.TRACE).isEmpty());
    this.engine = new Engine(member, tracker, settings);
  }

  /** Returns when all ranks have joined. */
  public void join() {
    member.join(settings, engine);
    tracker.start();
  }

  public Settings settings() {
    return settings;
  }

  /** How many threads this rank may compute with. */
  public int cores() {
    return cores;
  }

  public Optional<String> resource(String name) {
    return Optional.ofNullable(resources.get(name));
  }

  /** Runs a clean-up when the rank ends, unless the action that this gives is run before. */
  public Runnable atEnd(Runnable cleanUp) {
    cleanUps.add(cleanUp);
    return () -> cleanUps.remove(cleanUp);
  }

  public Member member() {
    return member;
  }

  public Tracker tracker() {
    return tracker;
  }

  public Engine engine() {
    return engine;
  }

  /** Reports what the rank has thrown, and gives the gang's first failure. */
  public Failure fail(Failure.Kind kind, Throwable error) {
    Failure known = member.failure();
    return known != null
        ? known
        : member.fail(Failure.thrown(kind, member.seat() + " failed", error));
  }

  /**
   * Runs one rank's part of a call that is built from several. Its peers cannot go on without it.
   */
  public <R> R orFailGang(Callable<R> part) {
    try {
      return part.call();
    } catch (Exception e) {
      throw fail(Failure.Kind.FATAL, e).toException(e);
    }
  }

  /** The closing handshake. No rank succeeds before it. */
  public void finish() {
    engine.drain();
    member.finish(tracker.report(true), settings);
  }

  @Override
  public void close() {
    // The heartbeat goes first, so that it cannot interrupt a thread that has left.
    member.close();
    engine.close();
    List.copyOf(cleanUps).forEach(Runnable::run);
  }
}
