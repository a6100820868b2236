"""Draws the progress of a running call: in a notebook, in a terminal, or as lines of a log file."""

from __future__ import annotations

import html
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from spark_collectives._calls import fetch_rows, is_connect

_QUIET_SECONDS = 2
# The pause between two requests. On Spark Connect each is a query.
_CLASSIC_PAUSE, _CONNECT_PAUSE = 0.25, 1.5
_FILE_SECONDS = 10
_ERASE = "\r\033[K"


class TerminalBar:
    """One line that is rewritten. All calls share it, as they share the terminal."""

    _drawn = False

    def show(self, line: str, fraction: float) -> None:
        # A line that wraps could not be erased.
        cut = line[: shutil.get_terminal_size().columns - 1]
        print(_ERASE + cut, end="", file=sys.stderr, flush=True)
        TerminalBar._drawn = True

    @staticmethod
    def clear() -> None:
        if TerminalBar._drawn:
            TerminalBar._drawn = False
            print(_ERASE, end="", file=sys.stderr, flush=True)


class _NotebookBar:
    def __init__(self) -> None:
        self._handle: Any = None

    def show(self, line: str, fraction: float) -> None:
        call, _, rest = line.partition(" [")
        numbers = html.escape(rest.partition("] ")[2])
        bar = f'{html.escape(call)} <progress value="{fraction:.3f}"></progress> {numbers}'
        self._display({"text/html": bar, "text/plain": line})

    def clear(self) -> None:
        if self._handle is not None:
            self._display({"text/plain": ""})

    def _display(self, forms: dict[str, str]) -> None:
        if self._handle is None:
            ipython = sys.modules["IPython.display"]
            self._handle = ipython.display(forms, raw=True, display_id=True)
        else:
            self._handle.update(forms, raw=True)


class _FileLines:
    def __init__(self) -> None:
        self._next = 0.0

    def show(self, line: str, fraction: float) -> None:
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + _FILE_SECONDS
            print(line, file=sys.stderr, flush=True)

    def clear(self) -> None:
        """A file keeps its lines."""


def _display() -> TerminalBar | _NotebookBar | _FileLines:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return _NotebookBar()
    return TerminalBar() if sys.stderr.isatty() else _FileLines()


@contextmanager
def showing_progress(spark: Any, tag: str) -> Iterator[None]:
    """Shows the progress of the gangs with that job tag during the block."""
    display, closed, drawing = _display(), threading.Event(), threading.Lock()

    def poll() -> None:
        pause: float = _QUIET_SECONDS
        with suppress(Exception):  # If Spark has gone, the block's own error says so.
            while not closed.wait(pause):
                pause = _CONNECT_PAUSE if is_connect(spark) else _CLASSIC_PAUSE
                for line, fraction in fetch_rows("python_progress", spark, tag=tag):
                    with drawing:
                        if not closed.is_set():
                            display.show(line, fraction)

    threading.Thread(target=poll, daemon=True).start()
    try:
        yield
    finally:
        with drawing:
            closed.set()
            display.clear()
