"""A worker's connection to its rank in the JVM. WorkerChannel.java describes the format."""

from __future__ import annotations

import os
import re
import socket
import struct
import threading
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from spark_collectives._errors import CollectiveError
from spark_collectives._wording import pythonic

_HEADER = struct.Struct("<2i")
_NOTHING_TO_SAY = _HEADER.pack(0, 0)
_REFUSED = 1


class Code(IntEnum):
    """A request's first number, as in WorkerCalls.java."""

    RETURN = 0
    RAISE = 1
    LOG = 2
    ALLOCATE = 3
    SPLIT = 4
    BARRIER = 5
    ALL_REDUCE = 6
    REDUCE_SCATTER = 7
    ALL_GATHER = 8
    ALL_GATHER_V = 9
    ALL_TO_ALL = 10
    ALL_TO_ALL_V = 11
    BROADCAST = 12
    REDUCE = 13
    GATHER = 14
    SCATTER = 15
    SCAN = 16
    BATCH_SEND_RECV = 17
    BROADCAST_OBJECT = 18
    ALL_GATHER_OBJECTS = 19
    GATHER_OBJECTS = 20


def request(numbers: Sequence[int], payload: bytes = b"") -> bytes:
    try:
        return struct.pack(f"<{2 + len(numbers)}i", len(numbers), len(payload), *numbers) + payload
    except struct.error:
        raise ValueError("A call takes sizes, and pickles of bytes, below 2^31.") from None


class Channel:
    """Hold ``lock`` from a request until all of its reply has been read."""

    def __init__(self, path: str, secret: bytes, timeout: float) -> None:
        # The gang's setting of that name, in seconds.
        self.timeout = timeout
        self.lock = threading.RLock()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)
        self._socket.connect(path)
        self._socket.sendall(secret + request([os.getpid()]))

    def ask(self, message: bytes) -> bytes:
        """Gives the reply's bytes."""
        try:
            self._socket.sendall(message)
            header = self._socket.recv(_HEADER.size, socket.MSG_WAITALL)
        except OSError:
            header = b""
        except BaseException:
            self.close()  # The reply would be taken for the next one.
            raise
        if header == _NOTHING_TO_SAY:
            return b""
        if len(header) < _HEADER.size:
            raise _ended()
        status, length = _HEADER.unpack(header)
        reply = bytearray(length)
        self.read_into(reply)
        if status == _REFUSED:
            raise ValueError(re.sub(r"^(data|mine)\b", "a", pythonic(reply.decode())))
        if status:
            raise CollectiveError(reply.decode())
        return bytes(reply)

    def tell(self, code: Code, text: str = "") -> None:
        with self.lock:
            self.ask(request([code], text.encode(errors="backslashreplace")))

    def report(self, text: str) -> None:
        """Fails the gang, even while another thread is in a call that cannot end."""
        if self.lock.acquire(timeout=0.2):
            try:
                self.tell(Code.RAISE, text)
            except CollectiveError:
                pass
            finally:
                self.lock.release()

    def read_into(self, buffer: Any) -> None:
        rest = memoryview(buffer)
        while rest:
            count = self._socket.recv_into(rest)
            if not count:
                raise _ended()
            rest = rest[count:]

    def close(self) -> None:
        self._socket.close()


def _ended() -> CollectiveError:
    return CollectiveError(
        "The gang has ended. A communicator works only inside the function that was given it."
    )
