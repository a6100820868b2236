"""The collectives over one vector column."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spark_collectives._arguments import gang, session_of, text
from spark_collectives._calls import call, is_connect
from spark_collectives._jvm import bridge

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# Py4J holds several copies of what one call returns.
_ELEMENTS_PER_CALL = 1 << 20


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
    spark = session_of(df, "df")
    if is_connect(spark):
        return _joined(reduce_scatter(df, column, op, ranks, options))
    with bridge(spark) as jvm:
        arguments = {"df": df._jdf, **_reduction(column, op, ranks, options)}
        tensor = jvm.invoke("reduce", spark._jsparkSession, arguments)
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
    return call("all_reduce", session_of(df, "df"), df=df, **_reduction(column, op, ranks, options))


def reduce_scatter(
    df: DataFrame,
    column: str,
    op: str = "sum",
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """Like :func:`all_reduce`, but each row ``(rank, offset, value)`` has only its rank's slice."""
    return call(
        "reduce_scatter", session_of(df, "df"), df=df, **_reduction(column, op, ranks, options)
    )


def all_gather(
    df: DataFrame,
    column: str,
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """One row ``(rank, value)`` for each rank, with all rows' vectors joined in their order."""
    spark = session_of(df, "df")
    return call("all_gather", spark, df=df, column=text(column, "column"), **gang(ranks, options))


def _reduction(
    column: str, op: str, ranks: int | None, options: Mapping[str, object] | None
) -> dict[str, object]:
    return {"column": text(column, "column"), "op": text(op, "op"), **gang(ranks, options)}


def _joined(slices: DataFrame) -> NDArray[Any]:
    values = slices.toArrow().sort_by("offset")["value"]
    empty = np.empty(0, values.type.value_type.to_pandas_dtype())
    return np.concatenate([empty, *(chunk.flatten().to_numpy() for chunk in values.chunks)])
