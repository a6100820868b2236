"""Checks the arguments of a communicator's calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spark_collectives._arguments import int32

# In the order of WorkerCalls.java.
_REDUCERS = {name: i for i, name in enumerate("sum prod min max avg band bor bxor".split())}


def reducer(op: str) -> int:
    found = _REDUCERS.get(op.lower()) if isinstance(op, str) else None
    if found is None:
        raise ValueError(f"op is {op!r}; expected one of {', '.join(_REDUCERS)}.")
    return found


def readable(given: object, name: str) -> NDArray[Any]:
    if type(given) is np.ndarray:
        return given
    if isinstance(given, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, and its mask would be ignored. Use filled().")
    if given is None:
        raise TypeError(f"{name} is None; expected an array.")
    return np.asarray(given)


def writable(given: object, name: str) -> NDArray[Any]:
    """Refuses all but an array: a list would be converted, and only the copy would change."""
    if not isinstance(given, np.ndarray):
        raise TypeError(
            f"{name} is a {type(given).__name__}; expected a NumPy array, because the call writes "
            "into it. For one number use sum, min, max or mean."
        )
    if not given.flags.writeable:
        raise ValueError(f"{name} is read-only, and the call writes into it. Pass a copy().")
    return readable(given, name)


def count_list(counts: Sequence[int] | None, name: str, size: int) -> list[int]:
    """The counts as a request has them, after their length. Empty if there are none."""
    if counts is None:
        return []
    listed = [int32(count, name) for count in counts]
    if len(listed) != size or min(listed) < 0:
        raise ValueError(f"{name} is {listed}; expected 0 or more for each of the {size} ranks.")
    return [size, *listed]


def output_array(out: NDArray[Any] | None, like: NDArray[Any], rows: int) -> NDArray[Any]:
    if out is None:
        return np.empty((rows, *like.shape[1:]), like.dtype)
    return writable(out, "out")
