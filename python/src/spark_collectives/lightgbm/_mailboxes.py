"""Lets the workers of one host exchange LightGBM's small messages without their JVMs."""

from __future__ import annotations

import ctypes
import mmap
import os
import platform
import time
import uuid
from contextlib import suppress

from spark_collectives._communicator import Communicator
from spark_collectives._errors import CollectiveError
from spark_collectives._memory import memory_file

MAX_BYTES = 4 << 20
# A mailbox starts with the number of its owner's last message, on a cache line of its own.
_HEADER_BYTES = 64
_SIZE = _HEADER_BYTES + 2 * MAX_BYTES
_YIELD_SECONDS, _NAP_SECONDS = 0.002, 0.0001


class Mailboxes:
    """Memory of each rank that all ranks map. In every step, each rank posts one message.

    Messages alternate between two slots. A slot is free again once all ranks have posted the next
    message, because a rank posts only after it has read.
    """

    def __init__(self, comm: Communicator, mapped: list[mmap.mmap]) -> None:
        self._rank = comm.rank
        self._timeout = comm._channel.timeout
        self._posted = [ctypes.c_int64.from_buffer(each) for each in mapped]
        firsts = [ctypes.addressof(each) + _HEADER_BYTES for each in self._posted]
        self._slots = (firsts, [first + MAX_BYTES for first in firsts])
        self._step = 0

    @classmethod
    def open(cls, comm: Communicator) -> Mailboxes | None:
        """A collective call. None unless all ranks can map each other's memory."""
        if not comm._channel.shares_memory:
            return None
        name = f"spark-collectives-{uuid.uuid4().hex}"
        mapped = []
        with memory_file(name, _SIZE) as (_, path):
            offers = comm.all_gather_objects((name, path))
            # Python has no fence, and only x86 shows a thread's writes to others in their order.
            with suppress(OSError):
                for its_name, its_path in offers if platform.machine() == "x86_64" else ():
                    # In another container, the same path leads to another file.
                    if its_name in os.readlink(its_path):
                        with open(its_path, "r+b") as file:
                            mapped.append(mmap.mmap(file.fileno(), _SIZE))
            return cls(comm, mapped) if comm.min(len(mapped)) == comm.size else None

    def outbox(self) -> int:
        """The address for this rank's next message."""
        return self._slots[self._step % 2][self._rank]

    def post(self) -> list[int]:
        """Posts the message, waits for those of the other ranks, and gives all addresses."""
        self._step += 1
        self._posted[self._rank].value = self._step
        for peer, posted in enumerate(self._posted):
            since = time.monotonic()
            while abs(last := posted.value) < self._step:
                self._pause(peer, last < 0, time.monotonic() - since)
        return self._slots[1 - self._step % 2]

    def _pause(self, peer: int, has_left: bool, waited: float) -> None:
        if has_left:
            raise CollectiveError(
                f"LightGBM has ended on rank {peer}, but goes on here. Give all ranks the same "
                "rounds, and callbacks that stop at the same one."
            )
        if waited > self._timeout:
            raise CollectiveError(
                f"LightGBM timed out (timeout = {self._timeout:g}s) waiting for rank {peer}."
            )
        if waited < _YIELD_SECONDS:
            os.sched_yield()
        else:
            time.sleep(_NAP_SECONDS)

    def leave(self) -> None:
        """Tells the other ranks that no message follows, by negating the last one's number."""
        self._posted[self._rank].value = -self._step
