"""Further connections to the rank in the JVM, for threads that must not wait for each other."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence

from spark_collectives._channel import Channel, Code, request
from spark_collectives._communicator import Communicator
from spark_collectives._memory import SharedMemory

_LONGEST_POLL_MILLIS = 50
_JOIN_SECONDS = 0.2

# Gives a group's communicator on a new connection.
Opener = Callable[[], Communicator]


class Connections:
    """Opens the connections and starts the threads of one ``process_group``, and ends them."""

    def __init__(self, world: Communicator) -> None:
        self.world = world
        self.closed = threading.Event()
        with world._channel.lock:
            path = world._channel.ask(request([Code.LISTEN])).decode()
        self._header = {**world._channel.header, "path": path}
        self._opened: set[Communicator] = set()
        self._threads: list[threading.Thread] = []

    def subgroup(self, ranks: Sequence[int]) -> Opener:
        """A new group of those ranks. Only they call this, in one order, and none waits."""
        self.world._subgroups[tuple(ranks)] += 1
        arguments = (self.world._subgroups[tuple(ranks)], len(ranks), *ranks)
        made: list[int] = []
        making = threading.Lock()

        def connect() -> Communicator:
            channel = Channel(self._header)
            memory = SharedMemory(channel, self._header["spills"])
            with making:
                if not made:
                    parent = Communicator(channel, memory, self.world._group, 0, 0)
                    made.extend(parent._call(Code.SUBGROUP, {}, "", *arguments)[0].tolist())
            comm = Communicator(channel, memory, *made)
            self._opened.add(comm)
            return comm

        return connect

    def disconnect(self, comm: Communicator) -> None:
        self._opened.discard(comm)
        comm._channel.close()
        comm._memory.close()

    def start(self, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=work, name="spark-collectives", daemon=True)
        self._threads.append(thread)
        thread.start()
        return thread

    def close(self) -> None:
        """A thread that is still in a call is left behind. It ends when the gang fails."""
        self.closed.set()
        deadline = time.monotonic() + _JOIN_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        for comm in list(self._opened):
            self.disconnect(comm)


def await_senders(comm: Communicator, peers: Sequence[int], idle_since: float) -> list[int]:
    """Those peers whose next send has begun; none after a wait, which grows with the idle time."""
    millis = min(1 + int(100 * (time.monotonic() - idle_since)), _LONGEST_POLL_MILLIS)
    return list(comm._call(Code.AWAIT_SENDER, {}, "", millis, len(peers), *peers)[0].tolist())
