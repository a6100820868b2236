"""PyTorch's key-value store. Rank 0 holds it, and the other ranks ask over the gang's links."""

from __future__ import annotations

import pickle
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Any

import numpy as np
import torch.distributed as dist

from spark_collectives._communicator import Communicator, Transfer
from spark_collectives._errors import CollectiveError
from spark_collectives.torch._connections import Connections, await_senders

_PAUSE_SECONDS = 0.01


class GangStore(dist.Store):  # type: ignore[misc]
    """Forwards each call to a HashStore. No forwarded call blocks, so ``wait`` polls."""

    def __init__(self, connections: Connections) -> None:
        super().__init__()
        world = connections.world
        self._closed = connections.closed
        self._comm = cache(connections.subgroup(range(world.size)))
        self._held = dist.HashStore() if world.rank == 0 else None
        self._lock = threading.Lock()
        if world.rank == 0 and world.size > 1:
            connections.start(self._serve)

    def _serve(self) -> None:
        with suppress(CollectiveError):  # The rank's own calls report a failed gang.
            comm, since = self._comm(), time.monotonic()
            while not self._closed.is_set():
                for peer in await_senders(comm, range(1, comm.size), since):
                    _send(comm, self._answer(*_receive(comm, peer)), peer)
                    since = time.monotonic()

    def _answer(self, method: str, *arguments: object) -> Any:
        try:
            # Another rank may have deleted a key, and HashStore would wait for it.
            if method == "get" and not self._answer("check", list(arguments)):
                return None
            return getattr(self._held, method)(*arguments)
        except Exception as error:
            return dist.DistStoreError(str(error))

    def _ask(self, *question: Any) -> Any:
        with self._lock:
            if self._held is None:
                _send(self._comm(), question, 0)
            answer = _receive(self._comm(), 0) if self._held is None else self._answer(*question)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _poll(self, timeout: timedelta | None, *question: Any) -> Any:
        """Asks until the answer is neither None nor False."""
        limit = timeout or self.timeout
        deadline = time.monotonic() + limit.total_seconds()
        while (answer := self._ask(*question)) in (None, False):
            if time.monotonic() > deadline:
                raise dist.DistStoreError(f"No rank has set {question[1]} within {limit}.")
            time.sleep(_PAUSE_SECONDS)
        return answer

    def get(self, key: str) -> Any:
        return self._poll(None, "get", key)

    def wait(self, keys: Sequence[str], timeout: timedelta | None = None) -> None:
        self._poll(timeout, "check", keys)

    def set(self, key: str, value: bytes | str) -> None:
        self._ask("set", key, value)

    def append(self, key: str, value: bytes | str) -> None:
        self._ask("append", key, value)

    def add(self, key: str, value: int) -> Any:
        return self._ask("add", key, value)

    def compare_set(self, key: str, expected: bytes | str, value: bytes | str) -> Any:
        return self._ask("compare_set", key, expected, value)

    def check(self, keys: Sequence[str]) -> Any:
        return self._ask("check", keys)

    def delete_key(self, key: str) -> Any:
        return self._ask("delete_key", key)

    def num_keys(self) -> Any:
        return self._ask("num_keys")

    def clone(self) -> GangStore:
        return self

    # The names by which C++ looks for these two methods.
    deleteKey, getNumKeys = delete_key, num_keys


def _send(comm: Communicator, value: object, peer: int) -> None:
    data = np.frombuffer(pickle.dumps(value), np.int8)
    comm.batch_send_recv([Transfer.send([data.size], peer), Transfer.send(data, peer)])


def _receive(comm: Communicator, peer: int) -> Any:
    (size,) = comm.receive(np.zeros(1, np.int64), peer)
    return pickle.loads(comm.receive(np.empty(size, np.int8), peer).data)
