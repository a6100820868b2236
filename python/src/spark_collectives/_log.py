"""Prints the lines that the ranks of ``run`` log, on the driver and while the gang runs."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from spark_collectives._calls import fetch_rows, is_connect
from spark_collectives._errors import CollectiveError
from spark_collectives._progress import TerminalBar

# The shortest and the longest pause between two requests, in seconds. A classic session's request
# waits for lines. Spark Connect's returns at once, so there the pause grows while none come.
_CLASSIC_PAUSES = (0.1, 0.1)
_CONNECT_PAUSES = (0.5, 4.0)


@contextmanager
def printing_log(spark: Any, log: str) -> Iterator[None]:
    """Prints the log with that id during the block, and closes it at the end."""
    printed = 0
    closed = threading.Event()

    def show(rows: list[Any]) -> None:
        nonlocal printed
        new = {number: line for number, line in rows if number >= printed}
        if new:
            TerminalBar.clear()
            if min(new) > printed:
                print(f"[{min(new) - printed} lines came faster than they could be shown]")
            print(*new.values(), sep="\n", flush=True)
            printed = max(new) + 1

    def poll() -> None:
        shortest, longest = _CONNECT_PAUSES if is_connect(spark) else _CLASSIC_PAUSES
        pause = shortest
        with suppress(Exception):  # If Spark has gone, the block's own error says so.
            while not closed.wait(pause):
                rows = fetch_rows("python_gang_log", spark, log=log, first=printed)
                show(rows)
                pause = shortest if rows else min(2 * pause, longest)

    poller = threading.Thread(target=poll, daemon=True)
    poller.start()
    ended = True
    try:
        yield
    except BaseException as error:
        ended = isinstance(error, CollectiveError)
        raise
    finally:
        closed.set()
        with suppress(Exception):
            last = fetch_rows("python_gang_log", spark, log=log, first=printed, job_has_ended=ended)
            poller.join()
            show(last)
