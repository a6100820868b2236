"""An all-to-all of large objects."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from spark_collectives._communicator import Communicator, Transfer

T = TypeVar("T")
_BYTES_AT_ONCE = 16 << 20


def exchange(comm: Communicator, part_for: Callable[[int], T]) -> list[T]:
    """Gives what each rank has for this one. It moves pieces, as whole ones would fill the JVM."""
    parts = {comm.rank: part_for(comm.rank)}
    for step in range(1, comm.size):
        to, source = (comm.rank + step) % comm.size, (comm.rank - step) % comm.size
        sent = np.frombuffer(pickle.dumps(part_for(to), pickle.HIGHEST_PROTOCOL), np.int8)
        sizes = comm.all_gather([sent.size])
        received = np.empty(sizes[source], np.int8)
        for start in range(0, sizes.max(), _BYTES_AT_ONCE):
            piece = slice(start, start + _BYTES_AT_ONCE)
            comm.batch_send_recv(
                [Transfer.send(sent[piece], to), Transfer.receive(received[piece], source)]
            )
        parts[source] = pickle.loads(received.data)
    return [parts[rank] for rank in range(comm.size)]
