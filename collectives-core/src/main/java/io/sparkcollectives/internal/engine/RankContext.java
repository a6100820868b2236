package io.sparkcollectives.internal.engine;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.control.protocol.ControlMessage;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.rank.GangMember;
import io.sparkcollectives.internal.control.rank.RankIdentity;
import io.sparkcollectives.internal.memory.HeapBudget;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.transport.Allocator;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Rank.SharedMemory;
import io.sparkcollectives.spi.Settings;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** One rank, from joining its gang to leaving it: what all its communicators share. */
public final class RankContext implements Rank, AutoCloseable {
  private final Settings settings;
  private final int cores;
  private final GangMember member;
  private final Engine engine;
  private final Allocator allocator;

  private final Map<String, String> resources;
  private final CheckpointStore checkpoints;
  private final CheckpointTimer checkpointTimer;
  private final Set<Runnable> cleanUps = ConcurrentHashMap.newKeySet();

  /**
   * Must be called on the rank's own thread.
   *
   * @param resources the address of this rank's device, for each name such as "gpu"
   */
  public RankContext(
      RankIdentity identity,
      Settings settings,
      int cores,
      Map<String, String> resources,
      CheckpointStore checkpoints) {
    this.resources = resources;
    this.checkpoints = checkpoints;
    this.checkpointTimer = new CheckpointTimer(settings);
    this.settings = settings;
    this.cores = cores;
    this.member = new GangMember(identity, settings);
    this.engine = new Engine(member, settings);
    this.allocator = new Allocator(settings.get(CoreSettings.SHARED_FOLDER));
  }

  /** Returns when all ranks have joined. */
  public void join() {
    member.join(engine);
    engine.callLog.start();
  }

  @Override
  public Settings settings() {
    return settings;
  }

  @Override
  public String host() {
    return member.identity().host();
  }

  @Override
  public int cores() {
    return cores;
  }

  @Override
  public Optional<String> resource(String name) {
    return Optional.ofNullable(resources.get(name));
  }

  @Override
  public void reserveHeap(long bytes, String what, String remedy) {
    HeapBudget.reserve(bytes, what, remedy, this::atEnd);
  }

  @Override
  public void checkAlive() {
    member.checkAlive();
  }

  @Override
  public void checkWait(long since, String forWhat) {
    member.checkAlive();
    if (System.nanoTime() - since > member.timeoutNanos()) {
      throw member.timeOut(toString(), forWhat);
    }
  }

  @Override
  public void log(String line) {
    member.log(line);
  }

  @Override
  public void progress(long done, long total, String text) {
    member.progress(new ControlMessage.Progress(done, total, text));
  }

  public CheckpointStore checkpoints() {
    return checkpoints;
  }

  public CheckpointTimer checkpointTimer() {
    return checkpointTimer;
  }

  @Override
  public void trace(String track, String name, long since) {
    engine.callLog.trace(track, name, since);
  }

  @Override
  public String toString() {
    return member.identity().toString();
  }

  @Override
  public Runnable atEnd(Runnable cleanUp) {
    cleanUps.add(cleanUp);
    return () -> cleanUps.remove(cleanUp);
  }

  public GangMember member() {
    return member;
  }

  public CallLog callLog() {
    return engine.callLog;
  }

  @Override
  public Optional<SharedMemory> share(ElementType type, int count) {
    return member.sharesMemory() ? allocator.share(type, count) : Optional.empty();
  }

  public Allocator allocator() {
    return allocator;
  }

  public Engine engine() {
    return engine;
  }

  /** Reports what the rank has thrown, and returns the gang's first failure. */
  public Failure fail(Failure.Kind kind, Throwable error) {
    Failure known = member.failure();
    return known != null
        ? known
        : member.fail(Failure.thrown(kind, member.identity() + " failed", error));
  }

  @Override
  public CollectiveException fail(Throwable error) {
    return fail(Failure.Kind.FATAL, error).toException(error);
  }

  @Override
  public CollectiveException failToRead(IOException error) {
    return fail(Failure.Kind.LOST, error).toException(error);
  }

  /** Waits for pending calls, and for all ranks to return. No rank succeeds before that. */
  public void finish() {
    engine.drain();
    member.finish(engine.callLog.report(true));
  }

  @Override
  public void close() {
    // The heartbeat goes first, so that it cannot interrupt a thread that has left.
    member.close();
    engine.close();
    allocator.close();
    List.copyOf(cleanUps).forEach(Runnable::run);
  }
}
