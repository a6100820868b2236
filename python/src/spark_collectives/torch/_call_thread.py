"""The thread that makes a group's calls, and the futures that it completes."""

from __future__ import annotations

import math
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch.futures import Future

from spark_collectives._communicator import Communicator
from spark_collectives._errors import CollectiveError
from spark_collectives.torch._connections import Connections, Opener

_WATCH_SECONDS = 0.2


class Work(dist.Work):  # type: ignore[misc]
    """One call's handle. ``thread`` is the one that makes the call."""

    def __init__(self, result: object, thread: CallThread | None = None) -> None:
        super().__init__()
        self.ended = threading.Event()
        self._future: Future[Any] = Future()
        self._thread = thread
        self._result = result
        self._error: Exception | None = None

    def end(self, error: Exception | None) -> None:
        """Runs the future's callbacks. A call that has timed out may end a second time."""
        if self.ended.is_set():
            return
        self._error = error
        self.ended.set()
        if error is None:
            self._future.set_result(self._result)
        else:
            self._future.set_exception(error)

    def get_future(self) -> Future[Any]:
        return self._future

    def wait(self, timeout: timedelta | None = None) -> bool:
        if self._thread:
            self._thread.run_until(self)
        if timeout and not self.ended.wait(timeout.total_seconds()):
            raise CollectiveError(f"A call has not ended within wait's timeout of {timeout}.")
        self._future.wait()
        return True

    def is_completed(self) -> bool:
        return self.ended.is_set()

    def is_success(self) -> bool:
        return self._error is None

    def exception(self) -> Exception | None:
        return self._error

    def synchronize(self) -> None:
        """The CPU has no streams to wait for."""

    def result(self) -> Any:
        self.wait()
        return self._result


class _Call(NamedTuple):
    make: Callable[[Communicator], object]
    work: Work
    timeout: timedelta | None  # The process group's, if the user has given one.


class CallThread:
    """Makes calls in their order, beside the backward pass. It starts with the first.

    A future's callback runs on this thread, so its calls are made at once, ahead of the queued
    ones. That order is the same on all ranks. A second thread watches the deadlines.

    :param connect: None for the gang's own communicator and connection
    """

    def __init__(self, connections: Connections, connect: Opener | None) -> None:
        self._connections, self._connect = connections, connect
        self._comm = None if connect else connections.world
        self._queue: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()
        self._closed = threading.Event()
        # The deadline of the running call, and that call; None while a callback runs.
        self._deadline: tuple[float, _Call | None] = (math.inf, None)
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()

    def submit(
        self, make: Callable[[Communicator], object], result: object, timeout: timedelta | None
    ) -> Work:
        if self._closed.is_set():
            raise CollectiveError("This process group has been destroyed.")
        with self._starting:
            if self._thread is None:
                self._thread = self._connections.start(self._serve)
                self._connections.start(self._watch)
        call = _Call(make, Work(result, self), timeout)
        if threading.current_thread() is self._thread:
            self._run(call)
        else:
            self._queue.put(call)
        return call.work

    def run_until(self, work: Work) -> None:
        """Lets a callback wait for a call that is still queued, by running the queue up to it."""
        with suppress(queue.Empty):
            while threading.current_thread() is self._thread and not work.ended.is_set():
                call = self._queue.get_nowait()
                if call is not None:
                    self._run(call)

    def _serve(self) -> None:
        while not self._closed.is_set():
            call = self._queue.get()
            if call is not None and not self._closed.is_set():
                self._run(call)
                self._deadline = (math.inf, None)
        if self._connect and self._comm:
            self._connections.disconnect(self._comm)

    def _run(self, call: _Call) -> None:
        seconds = call.timeout.total_seconds() if call.timeout else math.inf
        self._deadline = (time.monotonic() + seconds, call)
        error = None
        try:
            self._comm = self._comm or (self._connect and self._connect())
            assert self._comm
            # Only in this mode can a tensor that the caller has made in it be written.
            with torch.inference_mode():
                call.make(self._comm)
        except Exception as raised:
            error = raised
        self._deadline = (time.monotonic() + self._connections.world._channel.timeout, None)
        call.work.end(error)

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            deadline, call = self._deadline
            if time.monotonic() < deadline:
                continue
            if call is not None:
                call.work.end(
                    CollectiveError(f"A call has outlasted its group's timeout of {call.timeout}.")
                )
            elif self._comm:
                self._comm._channel.fail_gang(
                    f"It timed out (timeout = {self._comm._channel.timeout:g}s) waiting for a "
                    "future's callback. Let no callback wait for its own result, or for a later "
                    "callback."
                )

    def drain(self) -> None:
        if self._thread and not self._closed.is_set():
            self.submit(lambda _: None, [], None).wait()

    def retire(self) -> None:
        """Ends the thread after the queued calls, unless it serves the gang's own communicator."""
        if self._connect:
            self.drain()
            self.close()

    def close(self) -> None:
        self._closed.set()
        self._queue.put(None)
