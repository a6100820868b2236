"""Weights and biases that are given as NumPy arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spark_collectives._jvm import java_frame

if TYPE_CHECKING:
    from typing import Union

    from numpy.typing import ArrayLike
    from pyspark.sql import DataFrame, SparkSession

    Parameters = Union[DataFrame, ArrayLike, Mapping[Any, ArrayLike]]

_BYTES_PER_CALL = 8 << 20


def java_parameters(jvm: Any, spark: SparkSession, given: Parameters, name: str) -> Any:
    """The JVM's DataFrame of ``weights`` or of a ``bias``."""
    if hasattr(type(given), "sparkSession"):
        frame: Any = given
        return java_frame(frame, name)
    matrices = name == "weights"
    groups = _groups(given, name, 2 if matrices else 1)
    narrow = all(array.dtype in (np.float16, np.float32) for array in groups.values())
    dtype = np.dtype("<f4" if narrow else "<f8")
    table = jvm.arrays(spark._jsparkSession, dtype.name, matrices)
    for group, array in groups.items():
        rows = np.atleast_2d(array)
        step = max(1, _BYTES_PER_CALL // (rows.shape[1] * dtype.itemsize))
        for first in range(0, len(rows), step):
            block = rows[first : first + step]
            table.add(group, first, len(block), block.astype(dtype).tobytes())
    return table.frame()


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
