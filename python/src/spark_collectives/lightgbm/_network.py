"""The two collectives that LightGBM calls from C. All of its sizes and offsets are bytes."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import CFUNCTYPE, POINTER, c_int, c_void_p, memmove
from itertools import accumulate
from typing import Any

import numpy as np
from lightgbm.basic import _LIB, _safe_call

from spark_collectives._channel import Code, request
from spark_collectives._communicator import Communicator
from spark_collectives._worker import user_traceback
from spark_collectives.lightgbm._mailboxes import MAX_BYTES, Mailboxes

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
        if own.mailboxes:
            own.mailboxes.leave()
    finally:
        _safe_call(_LIB.LGBM_NetworkFree())


class _Network:
    """LightGBM's callbacks. They run twice per leaf, so for speed they write their own requests."""

    def __init__(self, comm: Communicator) -> None:
        self._comm = comm
        self._channel = comm._channel
        self.mailboxes = Mailboxes.open(comm)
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
        for start, block, count in zip(starts[:ranks], self._gathered(mine, counts), counts):
            memmove(out + start, block, count)

    def _gathered(self, mine: int, counts: list[int]) -> list[int]:
        """The addresses of all ranks' blocks."""
        rank, total = self._comm.rank, sum(counts)
        if self.mailboxes and total <= MAX_BYTES:
            memmove(self.mailboxes.outbox(), mine, counts[rank])
            return self.mailboxes.post()
        own = sum(counts[:rank])
        shared = self._reserve(total)
        memmove(shared + own, mine, counts[rank])
        self._exchange(Code.ALL_GATHER, own, counts[rank], 0, total, len(counts), *counts)
        return list(accumulate(counts[:-1], initial=shared))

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
        count = lengths[rank]
        blocks = self._scattered(data, starts[:ranks], lengths[:ranks])
        blocks[rank] = data + starts[rank]
        # LightGBM may give one buffer as both data and out.
        in_place = rank == 0 or not (data < out + count and out < data + size)
        total = out if in_place else blocks[0]
        memmove(total, blocks[0], count)
        for block in blocks[1:]:
            reducer[0](block, total, type_size, count)
        if not in_place:
            memmove(out, total, count)

    def _scattered(self, data: int, starts: list[int], sent: list[int]) -> list[int]:
        """The addresses of the blocks that the other ranks have for this one, by rank."""
        rank, ranks = self._comm.rank, len(sent)
        fits = starts[-1] + sent[-1] <= MAX_BYTES
        count, sent[rank] = sent[rank], 0
        if self.mailboxes and fits:
            outbox = self.mailboxes.outbox()
            for start, length in zip(starts, sent):
                memmove(outbox + start, data + start, length)
            return [message + starts[rank] for message in self.mailboxes.post()]
        received = [count] * ranks
        received[rank] = 0
        # The reducer reads typed values, which must be aligned.
        outgoing = sum(sent)
        inbox = outgoing + -outgoing % ctypes.sizeof(ctypes.c_longdouble)
        at = shared = self._reserve(inbox + sum(received))
        for start, length in zip(starts, sent):
            memmove(at, data + start, length)
            at += length
        self._exchange(
            Code.ALL_TO_ALL, 0, outgoing, inbox, sum(received), ranks, *sent, ranks, *received
        )
        return list(accumulate(received[:-1], initial=shared + inbox))

    def _reserve(self, size: int) -> int:
        if self._buffer.size <= size:
            memory = self._comm._memory
            self._region, self._buffer = memory.allocate(np.dtype(np.int8), 2 * size + 4096)
            self._address = self._buffer.ctypes.data
        return self._address

    def _exchange(self, code: Code, at: int, size: int, to: int, room: int, *counts: int) -> None:
        arrays = (2, self._region, at, 1, size, self._region, to, 1, room)
        self._channel.ask(request((code, self._comm._group, *arrays, *counts)))
