"""Weights and biases that are given as NumPy arrays."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spark_collectives._jvm import invoke

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_BLOCK_BYTES = 8 << 20
# Spark sends a local relation's rows with its tasks, and limits a task's size.
_RELATION_BYTES = 32_000_000


class GroupArrays:
    """The argument ``weights``, a matrix for each group, or ``bias``, a vector for each."""

    def __init__(self, given: object, name: str) -> None:
        self._matrices = name == "weights"
        groups = _groups(given, name, 2 if self._matrices else 1)
        if not groups:
            raise ValueError(f"{name} is empty; expected at least one group.")
        self._groups = {group: np.atleast_2d(array) for group, array in groups.items()}
        narrow = all(array.dtype.kind == "f" and array.itemsize <= 4 for array in groups.values())
        self._dtype = np.dtype("<f4" if narrow else "<f8")

    def _blocks(self) -> Iterator[tuple[str, int, NDArray[Any]]]:
        """Gives (group, number of the first row, consecutive rows), in blocks of limited size."""
        for group, rows in self._groups.items():
            step = max(1, _BLOCK_BYTES // (rows.shape[1] * self._dtype.itemsize))
            for first in range(0, len(rows), step):
                yield group, first, np.ascontiguousarray(rows[first : first + step], self._dtype)

    def to_java(self, spark: SparkSession) -> object:
        """Copies the arrays into a classic session's JVM, through a file where that is allowed."""
        shapes = [
            {"group": g, "rows": len(a), "width": a.shape[1]} for g, a in self._groups.items()
        ]
        form = {"matrices": self._matrices, "dtype": self._dtype.name, "shapes": json.dumps(shapes)}
        context = spark.sparkContext
        # Spark's I/O encryption promises that no plain data reaches a disk.
        if context._encryption_enabled:
            blocks = [block.tobytes() for _, _, block in self._blocks()]
            return invoke("arrays", spark, blocks=blocks, **form)
        with tempfile.NamedTemporaryFile(dir=context._temp_dir) as file:
            for _, _, block in self._blocks():
                file.write(block.data)
            file.flush()
            return invoke("arrays", spark, file=file.name, **form)

    def to_frame(self, spark: SparkSession) -> DataFrame:
        """The rows ``(group, row, values)``, for Spark Connect."""
        import pyarrow as pa

        relations: list[list[Any]] = []
        room = 0
        for group, first, block in self._blocks():
            rows, width = block.shape
            offsets = np.arange(rows + 1, dtype=np.int32) * width
            columns = {
                "group": pa.repeat(group, rows),
                "row": np.arange(first, first + rows, dtype=np.int32),
                "values": pa.ListArray.from_arrays(offsets, block.ravel()),
            }
            table = pa.table(columns)
            if table.nbytes > room:
                relations.append([])
                room = _RELATION_BYTES
            relations[-1].append(table)
            room -= table.nbytes
        frames = [spark.createDataFrame(pa.concat_tables(t).combine_chunks()) for t in relations]
        return reduce(lambda whole, part: whole.union(part), frames)


def _groups(given: Any, name: str, dimensions: int) -> dict[str, NDArray[Any]]:
    if isinstance(given, Mapping):
        items = list(given.items())
    else:
        if not isinstance(given, Sequence):
            given = np.asarray(given)
        if isinstance(given, str) or getattr(given, "ndim", 1) == 0:
            raise TypeError(f"{name} is {given!r}; expected a DataFrame, arrays or a dict of them.")
        single = len(given) > 0 and np.ndim(given[0]) < dimensions
        items = [(0, given)] if single else list(enumerate(given))
    groups = {}
    for key, values in items:
        array = np.asarray(values)
        if array.ndim != dimensions or array.size == 0 or array.dtype.kind not in "biuf":
            raise ValueError(
                f"{name} of group {key} is {array.dtype} with shape {array.shape}; expected real "
                f"numbers with shape {'(inputs, outputs)' if dimensions == 2 else '(outputs,)'}."
            )
        if str(key) in groups:
            raise ValueError(f"{name} has group {key} twice; expected it once.")
        groups[str(key)] = array
    return groups
