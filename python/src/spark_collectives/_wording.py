"""Puts the JVM's messages into Python's words."""

from __future__ import annotations

import re

_REGULAR = (
    "allReduce reduceScatter allGather allGatherV allGatherObjects allToAll allToAllV "
    "broadcastObject gatherObjects batchSendRecv sendCounts receiveCounts mapInArrow mapInPandas "
    "readWeights inputCol outputCol groupCol queryCol itemCol scoreCol topK normalizeTopK shardType"
)
_NAMES = {
    **{name: re.sub("[A-Z]", r"_\g<0>", name).lower() for name in _REGULAR.split()},
    "groupedMatMul": "grouped_matmul",
    "batchMatMulReduceScatterAllToAll": "bmm_reduce_scatter_all_to_all",
    "elementType": "dtype",
    "ranks(...)": "ranks=",
    "mesh(...)": "mesh=",
}
# What stands in quotes is the user's own, and so is a part of a path or of a setting's name.
_NAME = re.compile(
    rf"(?<![\w.'`/])(?:(Mc2\.|Collectives\.)(\w+)|{'|'.join(map(re.escape, _NAMES))})(?![\w'`/])"
)


def pythonic(text: str) -> str:
    return _NAME.sub(_spelled, text)


def _spelled(match: re.Match[str]) -> str:
    name = match[2] or match[0]
    return ("mc2." if match[1] == "Mc2." else "") + _NAMES.get(name, name)
