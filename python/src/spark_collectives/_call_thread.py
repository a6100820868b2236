"""The thread that makes PyTorch's calls, and the futures that it completes."""

from __future__ import annotations

import math
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

import torch.distributed as dist
from torch.futures import Future

from spark_collectives._channel import Channel
from spark_collectives._errors import CollectiveError

_WATCH_SECONDS = 0.2


class Work(dist.Work):  # type: ignore[misc]
    """One call's handle. ``start`` makes sure that the call is on its way."""

    def __init__(self, thread: CallThread, result: object, start: Callable[[], None]) -> None:
        super().__init__()
        self.ended = threading.Event()
        self._future: Future[Any] = Future()
        self._thread = thread
        self._result = result
        self._start = start

    def end(self, error: Exception | None) -> None:
        """Runs the future's callbacks. A call that has timed out may end a second time."""
        if self.ended.is_set():
            return
        self.ended.set()
        if error is None:
            self._future.set_result(self._result)
        else:
            self._future.set_exception(error)

    def get_future(self) -> Future[Any]:
        self._start()
        return self._future

    def wait(self, timeout: timedelta | None = None) -> bool:
        self._start()
        self._thread.run_until(self)
        if timeout and not self.ended.wait(timeout.total_seconds()):
            raise CollectiveError(f"A call has not ended within wait's timeout of {timeout}.")
        self._future.wait()
        return True

    def is_completed(self) -> bool:
        return bool(self.get_future().done())

    def result(self) -> Any:
        self.wait()
        return self._future.wait()


class Call(NamedTuple):
    """A queued call, and the handles that it completes."""

    make: Callable[[], object]
    works: list[Work]
    timeout: timedelta | None  # The process group's, if the user has given one.


class CallThread:
    """Makes a rank's calls in their order, beside the backward pass.

    A future's callback runs on this thread, so its calls are made at once, ahead of the queued
    ones. That order is the same on all ranks. A second thread watches the deadlines.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._queue: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._closed = threading.Event()
        # The deadline of the running call, and that call; None while a callback runs.
        self._deadline: tuple[float, Call | None] = (math.inf, None)
        self._thread = threading.Thread(target=self._serve, name="spark-collectives", daemon=True)
        self._thread.start()
        threading.Thread(target=self._watch, name="spark-collectives-watch", daemon=True).start()

    def submit(self, call: Call) -> None:
        if threading.current_thread() is self._thread:
            self._run(call)
        else:
            self._queue.put(call)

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

    def _run(self, call: Call) -> None:
        seconds = call.timeout.total_seconds() if call.timeout else math.inf
        self._deadline = (time.monotonic() + seconds, call)
        error = None
        try:
            call.make()
        except Exception as raised:
            error = raised
        self._deadline = (time.monotonic() + self._channel.timeout, None)
        for work in call.works:
            work.end(error)

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            deadline, call = self._deadline
            if time.monotonic() < deadline:
                continue
            if call is None:
                self._channel.fail_gang(
                    f"It timed out (timeout = {self._channel.timeout:g}s) waiting for a future's "
                    "callback. Let no callback wait for its own result, or for a later callback."
                )
                continue
            for work in call.works:
                work.end(
                    CollectiveError(f"A call has outlasted its group's timeout of {call.timeout}.")
                )

    def close(self) -> None:
        self._closed.set()
        self._queue.put(None)
