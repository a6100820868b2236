"""Sends this package to Spark's Python workers, so that executors need not have it installed."""

from __future__ import annotations

import importlib
import io
import sys
import threading
import weakref
import zipfile
from collections.abc import Callable, Iterator
from importlib import resources
from typing import Any

from spark_collectives._calls import is_connect
from spark_collectives._jvm import stored
from spark_collectives._version import __version__

_PACKAGE = "spark_collectives"
_LOCK = threading.Lock()
# The SparkContexts and the Connect sessions that have been given the package.
_SUPPLIED: weakref.WeakSet[Any] = weakref.WeakSet()


def ship_package(spark: Any) -> None:
    """Adds a zip of the package's sources to the session's Python files, once."""
    target = spark if is_connect(spark) else spark.sparkContext
    with _LOCK:
        if target in _SUPPLIED:
            return
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as archive:
            for name, source in _sources(resources.files(_PACKAGE), _PACKAGE):
                archive.writestr(zipfile.ZipInfo(name), source)
        path, search_path = stored(_PACKAGE, data.getvalue(), ".zip"), list(sys.path)
        if is_connect(spark):
            spark.addArtifact(path, pyfile=True)
        else:
            target.addPyFile(path)
        # PySpark puts the zip on the driver's path too, where it would hide the copy with the jar.
        sys.path[:] = search_path
        _SUPPLIED.add(target)


def _sources(folder: Any, path: str) -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _sources(entry, f"{path}/{entry.name}")
        elif entry.name.endswith(".py"):
            yield f"{path}/{entry.name}", entry.read_bytes()


def worker_function(*arguments: object) -> Callable[[Any], Iterator[Any]]:
    """What ``mapInArrow`` runs: it calls ``_worker.serve`` with the batches and arguments."""

    def serve(batches: Any) -> Any:
        # A reused worker may have imported another release, which is installed on its host.
        if getattr(sys.modules.get(_PACKAGE), "__version__", None) != __version__:
            for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]:
                del sys.modules[name]
        return importlib.import_module(f"{_PACKAGE}._worker").serve(batches, *arguments)

    return serve
