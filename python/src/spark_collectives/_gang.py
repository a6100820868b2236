"""Runs a Python function on every rank of a gang."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from spark_collectives._arguments import gang, names, session_of
from spark_collectives._calls import call
from spark_collectives._following import following
from spark_collectives._shipping import pickled, worker_function

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructType

    from spark_collectives._communicator import Communicator
    from spark_collectives._rows import Rows

T = TypeVar("T")


def run(
    df: DataFrame,
    f: Callable[[Communicator, Rows], T],
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
    by: str | Sequence[str] | None = None,
) -> T:
    """Runs ``f(comm, rows)`` on every rank now, and gives rank 0's value.

    After the loss of an executor or a worker all ranks start again, so ``f`` must be safe to
    repeat. If ``df`` has as many partitions as there are ranks, rank r reads partition r.
    Otherwise the rows are dealt out evenly, unless ``repartition`` has placed them by a key.

    :param ranks: by default one for each partition, up to the cluster's slots
    :param options: overrides of the settings ``spark.collectives.<name>``
    :param by: columns of a key. All its rows reach one rank, next to each other and in their order
    :raises CollectiveError: with the traceback and the rank, if ``f`` raises or the gang fails
    """
    from pyspark.sql.types import BinaryType, StructType

    mapped = _mapped("run", df, f, StructType().add("value", BinaryType()), ranks, options, by)
    with following(df.sparkSession) as follower:
        chunks = _launched("run", mapped, ranks, options, follower).collect()
    return cast(T, pickle.loads(b"".join(chunk[0] for chunk in chunks)))


def map_in_arrow(
    df: DataFrame,
    f: Callable[[Communicator, Iterator[pa.RecordBatch]], Iterable[pa.RecordBatch]],
    schema: StructType | str,
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
    by: str | Sequence[str] | None = None,
) -> DataFrame:
    """Like :func:`run`, but lazy: ``f(comm, batches)`` yields the batches of a new DataFrame.

    Rank r's output is its partition r. ``batches`` can be read once, and is empty on a rank
    without rows. If a loss makes the gang run again after a part of the result was read, that part
    must come out the same, or the action fails: seed ``f``'s random numbers.
    """
    mapped = _mapped("mapInArrow", df, f, schema, ranks, options, by)
    return _launched("mapInArrow", mapped, ranks, options)


def map_in_pandas(
    df: DataFrame,
    f: Callable[[Communicator, Iterator[pd.DataFrame]], Iterable[pd.DataFrame]],
    schema: StructType | str,
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
    by: str | Sequence[str] | None = None,
) -> DataFrame:
    """Like :func:`map_in_arrow`, with pandas DataFrames in and out."""
    mapped = _mapped("mapInPandas", df, f, schema, ranks, options, by)
    return _launched("mapInPandas", mapped, ranks, options)


def _mapped(
    name: str,
    df: DataFrame,
    f: Callable[..., Any],
    schema: StructType | str,
    ranks: int | None,
    options: Mapping[str, object] | None,
    by: str | Sequence[str] | None,
) -> DataFrame:
    from pyspark.sql.types import StructType

    spark = session_of(df, "df")
    if not callable(f):
        raise TypeError(f"f is a {type(f).__name__}; expected a function.")
    keys = None if by is None else names(by, "by")
    label = f"Collectives.{name}"
    placed = call("python_gang_input", spark, df=df, label=label, by=keys, **gang(ranks, options))
    if isinstance(schema, str):
        schema = placed.mapInArrow(lambda batches: batches, schema).schema
    if not isinstance(schema, StructType):
        raise TypeError(f"schema is {schema!r}; expected a StructType, or a string like 'id long'.")
    # Pickled apart, so that the worker can report what it fails to import.
    try:
        function = pickled(f)
    except Exception as error:
        raise TypeError(
            f"f cannot be sent to the executors; expected all that it uses to be picklable: {error}"
        ) from None
    schemas = pickled((df.schema, schema))
    # PySpark's annotation promises only an iterable, though it gives an iterator.
    serve: Any = worker_function(name, function, schemas)
    return placed.mapInArrow(serve, schema)


def _launched(name: str, mapped: DataFrame, ranks: int | None, options: Mapping[str, object] | None, follower: str | None = None) -> DataFrame:
    return call("python_gang_output", mapped.sparkSession, df=mapped, label=f"Collectives.{name}", follower=follower, **gang(ranks, options))
