"""Turns the Arrow columns of a stage's features into LightGBM's matrix, to train and to score."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from spark_collectives._columns import Column, side_by_side

# A sparse matrix takes less memory and time only below this share of stored values.
_MOST_DENSITY = 0.25


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def matrix(
    columns: Sequence[pa.ChunkedArray],
    names: Sequence[str],
    widths: Sequence[int],
    categories: Sequence[Sequence[str]],
) -> Any:
    """A null is NaN, and so is a string that its column's list of ``categories`` lacks."""
    lists, parts, stored = iter(categories), [], 0
    for data, name, width in zip(columns, names, widths):
        if is_text(data):
            known = pa.array(next(lists), data.type)
            data = pc.index_in(data, known).cast(pa.float32())  # type: ignore[attr-defined, unused-ignore]
        parts.append(Column(name, data, width, nulls_as_nan=True))
        if parts[-1].width != width:
            raise ValueError(
                f"Column '{name}' holds a vector of length {parts[-1].width}; expected {width}, "
                "as in the rows to train on."
            )
        stored += parts[-1].stored_values()
    if stored >= _MOST_DENSITY * len(columns[0]) * sum(widths):
        return side_by_side([part.dense(None) for part in parts])
    blocks = [
        part.sparse() if part.has_vectors else scipy.sparse.csr_matrix(part.dense(None)[:, None])
        for part in parts
    ]
    return scipy.sparse.hstack(blocks, "csr", np.float64)
