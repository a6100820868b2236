"""A worker's connection to its rank in the JVM. WorkerChannel.java describes the format."""

from __future__ import annotations

import json
import os
import re
import socket
import struct
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import IntEnum
from typing import Any

from spark_collectives._errors import CollectiveError, pythonic, reported_error

_HEADER = struct.Struct("<2i")
_EMPTY_REPLY = _HEADER.pack(0, 0)
_REFUSED = 1
# A request's first number, as in WorkerCalls.java.
Code = IntEnum(
    "Code",
    "RETURN RAISE LOG ALLOCATE SPLIT BARRIER ALL_REDUCE REDUCE_SCATTER ALL_GATHER ALL_GATHER_V "
    "ALL_TO_ALL ALL_TO_ALL_V BROADCAST REDUCE GATHER SCATTER SCAN BATCH_SEND_RECV BROADCAST_OBJECT "
    "ALL_GATHER_OBJECTS GATHER_OBJECTS PROGRESS CHECKPOINT_DUE CHECKPOINT RESTORE LISTEN SUBGROUP "
    "AWAIT_SENDER",
    start=0,
)


def request(numbers: Sequence[int], payload: bytes = b"") -> bytes:
    try:
        return struct.pack(f"<{2 + len(numbers)}i", len(numbers), len(payload), *numbers) + payload
    except struct.error:
        raise ValueError("A call takes sizes, and pickles of bytes, below 2^31.") from None


def halves(number: int) -> tuple[int, int]:
    """A count of up to 62 bits, as two of a request's numbers."""
    return divmod(number, 2**31)


class Channel:
    """The worker's socket. Hold ``lock`` from a request until all of its reply has been read."""

    def __init__(self, header: Mapping[str, Any]) -> None:
        self.header = header
        self.timeout: float = header["timeout"]  # The gang's setting, in seconds.
        self.shares_memory: bool = header["sharesMemory"]  # Whether all ranks of the gang may.
        self.lock = threading.RLock()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)
        self._socket.connect(header["path"])
        self._socket.sendall(header["secret"].encode() + request([os.getpid()]))

    def ask(self, message: bytes) -> bytes:
        """Sends a request, and gives the reply's bytes."""
        try:
            self._socket.sendall(message)
            header = self._socket.recv(_HEADER.size, socket.MSG_WAITALL)
        except OSError:
            header = b""
        except BaseException:
            self.close()  # The reply would be taken for the next one.
            raise
        if header == _EMPTY_REPLY:
            return b""
        if len(header) < _HEADER.size:
            raise _ended()
        status, length = _HEADER.unpack(header)
        reply = bytearray(length)
        self.read_into(reply)
        if status == _REFUSED:
            raise ValueError(re.sub(r"^(data|mine)\b", "a", pythonic(reply.decode())))
        if status:
            raise reported_error(*json.loads(reply))
        return bytes(reply)

    def tell(self, code: Code, text: str = "", *numbers: int) -> None:
        with self.lock:
            self.ask(request([code, *numbers], text.encode(errors="backslashreplace")))

    def fail_gang(self, text: str) -> None:
        """Reports a failure. It gives up if another thread is in a call that does not end."""
        if self.lock.acquire(timeout=0.2):
            try:
                with suppress(CollectiveError):
                    self.tell(Code.RAISE, text)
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
