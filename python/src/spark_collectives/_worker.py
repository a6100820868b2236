"""What a Python worker does for one rank, from its first row to its last."""

from __future__ import annotations

import json
import pickle
import traceback
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyspark.sql.pandas.types import to_arrow_schema

from spark_collectives._channel import Channel, Code
from spark_collectives._communicator import Communicator
from spark_collectives._memory import Memory
from spark_collectives._rows import Rows
from spark_collectives._shipping import pickled

if TYPE_CHECKING:
    from pyspark.sql.types import StructType

_CHUNK_BYTES = 1 << 20
# The JVM cuts a longer text, and a traceback's cause is at its end.
_LONGEST_TRACEBACK = 30_000


class Input:
    """A rank's batches, to be read once. The first row is no data: it introduces the rank."""

    def __init__(self, batches: Iterator[pa.RecordBatch], schema: StructType) -> None:
        self._batches = batches
        self._pending = next(batches)
        self.rank: dict[str, Any] = json.loads(self._pending.columns[-1][0].as_py())
        self._pending = self._pending[1:]
        self.schema = schema
        self.zone: str = self.rank["zone"]
        self.may_spill: bool = self.rank["spills"]
        self.arrow = pa.schema(
            pa.field(field.name, kind, field.nullable)
            for field, kind in zip(schema, self._pending.schema.types)
        )

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return self

    def __next__(self) -> pa.RecordBatch:
        batch, self._pending = self._pending, None
        while batch is None or batch.num_rows == 0:
            batch = next(self._batches)
        if not self.arrow:
            return batch.select([])
        return pa.RecordBatch.from_arrays(batch.columns[:-1], schema=self.arrow)


def serve(
    batches: Iterator[pa.RecordBatch], call: str, function: bytes, schemas: bytes
) -> Iterator[pa.RecordBatch]:
    """Runs the pickled function as ``call`` does, between the input's and the output's schema."""
    input_schema, output_schema = pickle.loads(schemas)
    source = Input(batches, input_schema)
    channel = Channel(
        source.rank["path"], bytes.fromhex(source.rank["secret"]), source.rank["timeout"]
    )
    memory = Memory(channel, source.may_spill)
    comm = Communicator(channel, memory, 0, source.rank["rank"], source.rank["size"])
    try:
        yield from _CALLS[call](pickle.loads(function), comm, source, output_schema)
        # Spark keeps a worker for other tasks only if it has read all.
        for _ in source:
            pass
        channel.tell(Code.RETURN)
    except GeneratorExit:
        raise
    except BaseException as error:
        channel.report(describe(error))
        raise
    finally:
        channel.close()
        memory.close()


def describe(error: BaseException) -> str:
    """The traceback, without this package's frames."""
    whole = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = whole
    while link is not None:
        link.stack[:] = [each for each in link.stack if not each.filename.startswith(_OWN_FOLDER)]
        link = link.__cause__ or link.__context__
    text = "".join(whole.format()).rstrip()
    half = _LONGEST_TRACEBACK // 2
    return text if len(text) <= _LONGEST_TRACEBACK else f"{text[:half]}\n...\n{text[-half:]}"


_OWN_FOLDER = describe.__code__.co_filename.removesuffix("_worker.py")


def _run(
    function: Callable[..., Any], comm: Communicator, source: Input, _: StructType
) -> Iterator[pa.RecordBatch]:
    value = function(comm, Rows(comm, source))
    if comm.rank == 0:
        data = pickled(value)
        for start in range(0, len(data), _CHUNK_BYTES):
            yield _chunk(data[start : start + _CHUNK_BYTES])


def _chunk(data: bytes) -> pa.RecordBatch:
    """Made from buffers, because pyarrow.array would spend a second on importing pandas."""
    offsets = pa.py_buffer(bytes(4) + len(data).to_bytes(4, "little"))
    column = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(data)])
    return pa.RecordBatch.from_arrays([column], ["value"])


def _map_in_arrow(
    function: Callable[..., Any], comm: Communicator, source: Input, schema: StructType
) -> Iterator[pa.RecordBatch]:
    arrow = to_arrow_schema(schema)
    for batch in _yielded(function(comm, source), "pyarrow.RecordBatch"):
        if not isinstance(batch, (pa.RecordBatch, pa.Table)):
            raise TypeError(
                f"The function yields a {type(batch).__name__}; expected pyarrow.RecordBatch."
            )
        yield from _conformed(batch, arrow)


def _map_in_pandas(
    function: Callable[..., Any], comm: Communicator, source: Input, schema: StructType
) -> Iterator[pa.RecordBatch]:
    from spark_collectives._pandas import from_pandas, to_pandas

    arrow = to_arrow_schema(schema)
    frames = (to_pandas(batch, source) for batch in source)
    for frame in _yielded(function(comm, frames), "pandas DataFrames"):
        yield from _conformed(from_pandas(frame, schema, arrow, source.zone), arrow)


_CALLS = {"run": _run, "mapInArrow": _map_in_arrow, "mapInPandas": _map_in_pandas}


def _yielded(given: Any, expected: str) -> Iterator[Any]:
    if not hasattr(given, "__iter__") or hasattr(given, "columns"):
        raise TypeError(
            f"The function returns a {type(given).__name__}; expected it to yield {expected}."
        )
    return iter(given)


def _conformed(data: pa.RecordBatch | pa.Table, arrow: pa.Schema) -> list[pa.RecordBatch]:
    """Spark takes the columns by position, and checks neither their types nor their nulls."""
    names = data.schema.names
    if len(names) != len(arrow):
        raise ValueError(f"The function yields the columns {names}; expected {arrow.names}.")
    by_name = len(set(names)) == len(names) and set(names) == set(arrow.names)
    columns = []
    for i, field in enumerate(arrow):
        column = data.column(field.name if by_name else i)
        if column.null_count and not field.nullable:
            raise ValueError(f"The function yields nulls in column '{field.name}', which has none.")
        try:
            columns.append(column if column.type == field.type else column.cast(field.type))
        except pa.ArrowException as error:
            raise TypeError(
                f"The function yields column '{field.name}' as {column.type}; expected "
                f"{field.type}. {error}"
            ) from None
    return list(pa.Table.from_arrays(columns, schema=arrow).to_batches())
