"""Prints the log of an eager gang's ranks on the driver, while the gang runs."""

from __future__ import annotations

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from spark_collectives._calls import call, is_connect
from spark_collectives._cancelling import cancelling
from spark_collectives._errors import CollectiveError

# Between two requests. A classic session's request waits for lines. On Spark Connect it would hold
# the session's catalog meanwhile, so there it returns at once.
_CLASSIC_PAUSE_SECONDS = 0.1
_CONNECT_PAUSE_SECONDS = 0.5


class _Log:
    def __init__(self, spark: Any, classic: bool) -> None:
        self.id = f"spark-collectives-{uuid.uuid4().hex}"
        self._spark = spark
        self._printed = 0
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._follow, args=(classic,), daemon=True)
        self._thread.start()

    def _follow(self, classic: bool) -> None:
        pause = _CLASSIC_PAUSE_SECONDS if classic else _CONNECT_PAUSE_SECONDS
        # If Spark has gone, the call itself says so.
        with suppress(Exception):
            while not self._closed.wait(pause):
                self._print(self._read(wait=classic))

    def _read(self, **more: bool) -> dict[str, Any]:
        table = call("python_gang_log", self._spark, follower=self.id, first=self._printed, **more)
        return table.schema[0].metadata

    def _print(self, news: dict[str, Any]) -> None:
        first = news["end"] - len(news["lines"])
        if first > self._printed:
            print(f"[{first - self._printed} lines came faster than they could be shown]")
        lines = news["lines"][max(0, self._printed - first) :]
        if lines:
            print(*lines, sep="\n", flush=True)
        self._printed = max(self._printed, news["end"])

    def close(self, job_has_ended: bool) -> str:
        """Gives the gang's failure, if any. Spark's error has only a line of it."""
        self._closed.set()
        with suppress(Exception):
            last = self._read(job_has_ended=job_has_ended)
            self._thread.join()
            self._print(last)
            return str(last["failure"])
        return ""


@contextmanager
def following(spark: Any) -> Iterator[str]:
    """Prints the log of the block's gang, and cancels it with the block. Gives the log's name."""
    log = _Log(spark, not is_connect(spark))
    try:
        with cancelling(spark):
            yield log.id
    except CollectiveError as error:
        error.java_trace = log.close(job_has_ended=True) or error.java_trace
        error.args = (error.java_trace,)
        raise
    except BaseException:
        log.close(job_has_ended=False)
        raise
    else:
        log.close(job_has_ended=True)
