"""The package's exceptions, and the JVM's messages in Python's words."""

from __future__ import annotations

import linecache
import re
import traceback
from pathlib import Path

_CAMEL_CASE = (
    "idCol excludeCol similarPairs connectedComponents userFactors itemFactors "
    "allReduce reduceScatter allGather allGatherV allGatherObjects allToAll allToAllV "
    "broadcastObject gatherObjects batchSendRecv sendCounts receiveCounts mapInArrow mapInPandas "
    "readWeights inputCol outputCol groupCol queryCol itemCol scoreCol topK normalizeTopK shardType"
)
_PYTHON_NAMES = {
    **{name: re.sub("[A-Z]", r"_\g<0>", name).lower() for name in _CAMEL_CASE.split()},
    "groupedMatMul": "grouped_matmul",
    "batchMatMulReduceScatterAllToAll": "bmm_reduce_scatter_all_to_all",
    "elementType": "dtype",
    "ranks(...)": "ranks=",
    "mesh(...)": "mesh=",
}
# A name in quotes, in a path or in a setting's name is the user's own, and must not change.
_JAVA_NAME = re.compile(
    r"(?<![\w.'`/])(?:(Mc2\.|Collectives\.)(\w+)|"
    rf"{'|'.join(map(re.escape, _PYTHON_NAMES))})(?![\w'`/])"
)
_FRAME_WITHOUT_CODE = re.compile(r'^  File "(.*)", line (\d+), in .*$(?!\n    )', re.MULTILINE)
_LIBRARIES = {"IPython", "py4j", "pyspark", "spark_collectives", "contextlib.py"}


class CollectiveError(RuntimeError):
    """A gang or a task has failed. The message gives the first cause and its rank.

    ``java_trace`` has the JVM's whole message, with any stack.
    """

    def __init__(self, message: str, java_trace: str = "") -> None:
        super().__init__(message)
        self.java_trace = java_trace or message

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the traceback: the user's own frames, and the message."""
        frames = traceback.extract_tb(self.__traceback__)
        own = [each for each in frames if _LIBRARIES.isdisjoint(Path(each.filename).parts)]
        return [*map(str.rstrip, traceback.format_list(own)), f"CollectiveError: {self}"]


class SetupError(RuntimeError):
    """This Spark cannot run Spark Collectives. The message says what to change."""


def reported_error(message: str, python_traceback: str, java_trace: str) -> CollectiveError:
    """Makes the exception from the fields of FailureReport.java."""
    with_code = _FRAME_WITHOUT_CODE.sub(_with_code, python_traceback)
    return CollectiveError(pythonic(message) + with_code, java_trace)


def _with_code(frame: re.Match[str]) -> str:
    """Adds a frame's source line: a worker has no notebook's cells and no driver's script."""
    code = linecache.getline(frame[1], int(frame[2])).strip()
    return f"{frame[0]}\n    {code}" if code else frame[0]


def pythonic(text: str) -> str:
    """Respells the names of Java's calls and arguments as Python's."""

    def respelled(match: re.Match[str]) -> str:
        name = match[2] or match[0]
        return ("mc2." if match[1] == "Mc2." else "") + _PYTHON_NAMES.get(name, name)

    return _JAVA_NAME.sub(respelled, text)
