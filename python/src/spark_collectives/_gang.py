"""Runs a Python function on every rank of a gang."""

from __future__ import annotations

import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from spark_collectives._calls import call
from spark_collectives._cancelling import eager_call
from spark_collectives._communicator import Communicator, pickled
from spark_collectives._log import printing_log
from spark_collectives._progress import showing_progress
from spark_collectives._rows import Rows
from spark_collectives._shipping import ship_package, worker_function
from spark_collectives._vectors import is_mllib_vector, with_empty_indices

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructType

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
    repeat; ``comm.checkpoint`` and ``comm.restore`` let it go on where it was.
    If ``df`` has as many partitions as there are ranks, rank r reads partition r.
    Otherwise the rows are dealt out evenly, unless ``repartition`` has placed them by a key.

    :param ranks: by default one for each partition, up to the slots that it can get
    :param options: overrides of the settings ``spark.collectives.<name>``
    :param by: key columns. The rows of one key reach one rank, together and in their order
    :raises CollectiveError: with the traceback and the rank, if ``f`` raises or the gang fails
    """
    from pyspark.sql.types import BinaryType, StructType

    log, schema = uuid.uuid4().hex, StructType().add("value", BinaryType())
    result = _plan("run", df, f, schema, by, log, ranks=ranks, options=options)
    spark = df.sparkSession
    with printing_log(spark, log), eager_call(spark, log) as tag, showing_progress(spark, tag):
        chunks = result.collect()
    return cast(T, pickle.loads(b"".join(chunk[0] for chunk in chunks)))


def map_in_arrow(
    df: DataFrame,
    f: Callable[[Communicator, Iterator[pa.RecordBatch]], Iterable[pa.RecordBatch]],
    schema: StructType | str,
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
    by: str | Sequence[str] | None = None,
) -> DataFrame:
    """A lazy DataFrame of the Arrow batches that ``f(comm, batches)`` yields on every rank.

    Rank r's output is its partition r. ``batches`` can be read once, and is empty on a rank
    without rows. If a loss makes the gang run again after a part of the result was read, that part
    must come out the same, or the action fails: seed ``f``'s random numbers.
    ``schema`` is the result's. The other arguments are those of :func:`run`.
    """
    return _plan("mapInArrow", df, f, schema, by, ranks=ranks, options=options)


def map_in_pandas(
    df: DataFrame,
    f: Callable[[Communicator, Iterator[pd.DataFrame]], Iterable[pd.DataFrame]],
    schema: StructType | str,
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
    by: str | Sequence[str] | None = None,
) -> DataFrame:
    """A lazy DataFrame of the pandas DataFrames that ``f(comm, frames)`` yields on every rank.

    In all else it is :func:`map_in_arrow`.
    """
    return _plan("mapInPandas", df, f, schema, by, ranks=ranks, options=options)


def _plan(
    name: str, df: Any, f: object, schema: Any, by: object, log: str | None = None, **gang: object
) -> DataFrame:
    """Puts Spark's own ``mapInArrow`` between the two plan nodes of PythonGang.java."""
    from pyspark.sql.types import StructType

    if not callable(f):
        raise TypeError(f"f is a {type(f).__name__}; expected a function.")
    gang["label"] = f"Collectives.{name}"
    placed = call("python_gang_input", df=df, by=by, **gang)
    vectors = {f"_{i}" for i, field in enumerate(df.schema) if is_mllib_vector(field.dataType)}
    if vectors:
        placed = placed.selectExpr(
            *(with_empty_indices(name) if name in vectors else name for name in placed.columns)
        )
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
    ship_package(df.sparkSession)
    mapped = placed.mapInArrow(
        worker_function(name, function, pickled((df.schema, schema))), schema
    )
    return call("python_gang_output", df=mapped, log=log, **gang)
