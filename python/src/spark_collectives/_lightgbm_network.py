"""The two collectives that LightGBM calls from C. All of its sizes and offsets are bytes."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import CFUNCTYPE, POINTER, c_int, c_void_p, memmove
from typing import Any

import numpy as np
from lightgbm.basic import _LIB, _safe_call

from spark_collectives._channel import Code, request
from spark_collectives._communicator import Communicator
from spark_collectives._worker import user_traceback

_INTS = POINTER(c_int)
_REDUCER = CFUNCTYPE(None, c_void_p, c_void_p, c_int, c_int)
_ALL_GATHER = CFUNCTYPE(None, c_void_p, c_int, _INTS, _INTS, c_int, c_void_p, c_int)
# The reducer is a C++ reference.
_REDUCE_SCATTER = CFUNCTYPE(
    None, c_void_p, c_int, c_int, _INTS, _INTS, c_int, c_void_p, c_int, POINTER(_REDUCER)
)


@contextmanager
def network(comm: Communicator) -> Iterator[None]:
    """Makes the gang LightGBM's network. That is thread-local, so train on the block's thread."""
    own = _Network(comm)
    functions = (
        _REDUCE_SCATTER(own.exiting_on_error(own.reduce_scatter)),
        _ALL_GATHER(own.exiting_on_error(own.all_gather)),
    )
    _safe_call(_LIB.LGBM_NetworkInitWithFunctions(comm.size, comm.rank, *functions))
    try:
        yield
    finally:
        _safe_call(_LIB.LGBM_NetworkFree())


class _Network:
    """LightGBM's callbacks. They run twice per leaf, so for speed they write their own requests."""

    def __init__(self, comm: Communicator) -> None:
        self._comm = comm
        self._channel = comm._channel
        self._buffer = np.empty(0, np.int8)
        self._region = self._address = 0

    def exiting_on_error(self, function: Callable[..., None]) -> Callable[..., None]:
        """Ends the worker on an error: LightGBM cannot be told, and would use stale buffers."""

        def guarded(*arguments: Any) -> None:
            try:
                with self._channel.lock:
                    function(*arguments)
            except BaseException as error:
                try:
                    self._channel.fail_gang(user_traceback(error))
                finally:
                    os._exit(1)

        return guarded

    def all_gather(
        self, mine: int, size: int, starts: Any, lengths: Any, ranks: int, out: int, _: int
    ) -> None:
        counts = lengths[:ranks]
        total, own = sum(counts), sum(counts[: self._comm.rank])
        shared = self._reserve(total)
        memmove(shared + own, mine, counts[self._comm.rank])
        self._exchange(Code.ALL_GATHER, own, counts[self._comm.rank], 0, total, ranks, *counts)
        for start, count in zip(starts[:ranks], counts):
            memmove(out + start, shared, count)
            shared += count

    def reduce_scatter(
        self,
        data: int,
        size: int,
        type_size: int,
        starts: Any,
        lengths: Any,
        ranks: int,
        out: int,
        _: int,
        reducer: Any,
    ) -> None:
        """Only LightGBM knows the type, so the blocks are exchanged, and its reducer adds them."""
        rank = self._comm.rank
        sent = lengths[:ranks]
        count, sent[rank] = sent[rank], 0
        received = [count] * ranks
        received[rank] = 0
        # The reducer reads typed values, which must be aligned.
        outgoing = sum(sent)
        inbox = outgoing + -outgoing % ctypes.sizeof(ctypes.c_longdouble)
        at = shared = self._reserve(inbox + sum(received))
        for start, length in zip(starts[:ranks], sent):
            memmove(at, data + start, length)
            at += length
        self._exchange(
            Code.ALL_TO_ALL, 0, outgoing, inbox, sum(received), ranks, *sent, ranks, *received
        )
        blocks = [shared + inbox + count * peer for peer in range(ranks - 1)]
        blocks.insert(rank, data + starts[rank])
        # LightGBM may give one buffer as both data and out.
        in_place = rank == 0 or not (data < out + count and out < data + size)
        total = out if in_place else blocks[0]
        memmove(total, blocks[0], count)
        for block in blocks[1:]:
            reducer[0](block, total, type_size, count)
        if not in_place:
            memmove(out, total, count)

    def _reserve(self, size: int) -> int:
        if self._buffer.size <= size:
            memory = self._comm._memory
            self._region, self._buffer = memory.allocate(np.dtype(np.int8), 2 * size + 4096)
            self._address = self._buffer.ctypes.data
        return self._address

    def _exchange(self, code: Code, at: int, size: int, to: int, room: int, *counts: int) -> None:
        arrays = (2, self._region, at, 1, size, self._region, to, 1, room)
        self._channel.ask(request((code, self._comm._group, *arrays, *counts)))
