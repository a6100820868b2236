"""The collectives over one vector column."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spark_collectives._jvm import bridge, configured, java_frame, python_frame, text

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# Py4J holds several copies of what one call returns.
_ELEMENTS_PER_CALL = 1 << 20


@contextmanager
def _gang(
    df: DataFrame, ranks: int | None, options: Mapping[str, object] | None
) -> Iterator[tuple[Any, Any]]:
    java = java_frame(df, "df")
    with bridge(df.sparkSession) as jvm:
        yield jvm, configured(jvm.on(java), ranks, options)


def reduce(
    df: DataFrame,
    column: str,
    op: str = "sum",
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
) -> NDArray[Any]:
    """Folds all rows of a vector column, element by element, and gives one copy of the result.

    :param column: an array of any numeric type, or an ``ml`` or ``mllib`` vector
    :param op: sum, prod, min, max, avg, or for integers band, bor or bxor
    :param ranks: by default one for each partition, up to the cluster's slots
    :param options: overrides of the settings ``spark.collectives.<name>``
    :return: int64 for integers (float64 for their avg), float32 for floats, else float64;
        empty if there are no rows
    :raises ValueError: for a bad argument
    :raises CollectiveError: for bad data, or if the gang fails
    """
    with _gang(df, ranks, options) as (jvm, gang):
        tensor = gang.reduce(text(column, "column"), jvm.reducer(text(op, "op")))
        dtype = np.dtype(tensor.elementType().name().lower()).newbyteorder("<")
        result = np.empty(tensor.size(), dtype)
        for start in range(0, result.size, _ELEMENTS_PER_CALL):
            part = result[start : start + _ELEMENTS_PER_CALL]
            part[:] = np.frombuffer(b64decode(jvm.bytes(tensor, start, part.size)), dtype)
        return result


def all_reduce(
    df: DataFrame,
    column: str,
    op: str = "sum",
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """Like :func:`reduce`, but lazy: one row ``(rank, value)`` for each rank, with the result."""
    with _gang(df, ranks, options) as (jvm, gang):
        result = gang.allReduce(text(column, "column"), jvm.reducer(text(op, "op")))
    return python_frame(result, df.sparkSession)


def reduce_scatter(
    df: DataFrame,
    column: str,
    op: str = "sum",
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """Like :func:`all_reduce`, but each row ``(rank, offset, value)`` has only its rank's slice."""
    with _gang(df, ranks, options) as (jvm, gang):
        result = gang.reduceScatter(text(column, "column"), jvm.reducer(text(op, "op")))
    return python_frame(result, df.sparkSession)


def all_gather(
    df: DataFrame,
    column: str,
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """One row ``(rank, value)`` for each rank, with all rows' vectors joined in their order."""
    with _gang(df, ranks, options) as (_, gang):
        result = gang.allGather(text(column, "column"))
    return python_frame(result, df.sparkSession)
