"""The collectives over one vector column."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spark_collectives._arguments import converted
from spark_collectives._calls import call, is_connect, python_errors
from spark_collectives._jvm import bridge, invoke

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
    arguments = converted(locals())
    spark = df.sparkSession
    with python_errors(spark):
        if is_connect(spark):
            values = call("reduce_scatter", **arguments).toArrow().sort_by("offset")["value"]
            empty = np.empty(0, values.type.value_type.to_pandas_dtype())
            return np.concatenate([empty, *(each.flatten().to_numpy() for each in values.chunks)])
        tensor = invoke("reduce", spark, **{**arguments, "df": df._jdf})
    dtype = np.dtype(tensor.elementType().name().lower()).newbyteorder("<")
    result, read = np.empty(tensor.size(), dtype), bridge(spark).bytes
    for start in range(0, result.size, _ELEMENTS_PER_CALL):
        part = result[start : start + _ELEMENTS_PER_CALL]
        part[:] = np.frombuffer(b64decode(read(tensor, start, part.size)), dtype)
    return result


def all_reduce(
    df: DataFrame,
    column: str,
    op: str = "sum",
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """A lazy row ``(rank, value)`` for each rank, with the whole result of :func:`reduce`."""
    return call("all_reduce", **locals())


def reduce_scatter(
    df: DataFrame,
    column: str,
    op: str = "sum",
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """A lazy row ``(rank, offset, value)`` for each rank, with its slice of :func:`reduce`."""
    return call("reduce_scatter", **locals())


def all_gather(
    df: DataFrame,
    column: str,
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """A lazy row ``(rank, value)`` for each rank, with all rows' vectors joined in their order."""
    return call("all_gather", **locals())
