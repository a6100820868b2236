"""What a Python worker does for one rank, from its first row to its last."""

from __future__ import annotations

import pickle
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from spark_collectives._channel import Channel, Code
from spark_collectives._communicator import Communicator, pickled
from spark_collectives._input import WorkerInput
from spark_collectives._memory import SharedMemory
from spark_collectives._rows import Rows

_CHUNK_BYTES = 1 << 20
# The JVM cuts a longer text, and a traceback's cause is at its end.
_LONGEST_TRACEBACK = 30_000


def serve(
    batches: Iterator[pa.RecordBatch], call: str, function: bytes, schemas: bytes
) -> Iterator[pa.RecordBatch]:
    """Runs the pickled function for run, mapInArrow or mapInPandas, whichever ``call`` names."""
    input_schema, output_schema = pickle.loads(schemas)
    source = WorkerInput(batches, input_schema)
    header = source.header
    channel = Channel(header)
    memory = SharedMemory(channel, header["spills"])
    comm = Communicator(channel, memory, 0, header["rank"], header["size"])
    try:
        f = pickle.loads(function)
        if call == "run":
            yield from _run(f, comm, source)
        else:
            yield from _map(f, comm, source, output_schema, pandas=call == "mapInPandas")
        # Spark keeps a worker for other tasks only if it has read all its input.
        for _ in source:
            pass
        channel.tell(Code.RETURN)
    except GeneratorExit:
        raise
    except BaseException as error:
        channel.fail_gang(user_traceback(error))
        raise
    finally:
        channel.close()
        memory.close()


def user_traceback(error: BaseException) -> str:
    """The traceback, without this package's frames."""
    whole = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = whole
    while link is not None:
        link.stack[:] = [each for each in link.stack if not each.filename.startswith(_OWN_FOLDER)]
        link = link.__cause__ or link.__context__
    text = "".join(whole.format()).rstrip()
    half = _LONGEST_TRACEBACK // 2
    return text if len(text) <= _LONGEST_TRACEBACK else f"{text[:half]}\n...\n{text[-half:]}"


_OWN_FOLDER = user_traceback.__code__.co_filename.removesuffix("_worker.py")


def _run(f: Callable[..., Any], comm: Communicator, source: WorkerInput) -> Iterator[Any]:
    value = f(comm, Rows(comm, source))
    if comm.rank == 0:
        data = pickled(value)
        for start in range(0, len(data), _CHUNK_BYTES):
            yield _chunk(data[start : start + _CHUNK_BYTES])


def _chunk(data: bytes) -> pa.RecordBatch:
    """A batch of one binary value. pyarrow.array would spend a second on importing pandas."""
    offsets = pa.py_buffer(bytes(4) + len(data).to_bytes(4, "little"))
    column = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(data)])
    return pa.RecordBatch.from_arrays([column], ["value"])


def _map(
    f: Callable[..., Any], comm: Communicator, source: WorkerInput, schema: StructType, pandas: bool
) -> Iterator[pa.RecordBatch]:
    arrow, zone = to_arrow_schema(schema), source.header["zone"]
    if pandas:
        from spark_collectives._pandas import from_pandas, to_pandas

        frames = f(comm, (to_pandas(batch, source.schema, zone) for batch in source))
        for frame in _yielded(frames, "pandas DataFrames"):
            yield from _conformed(from_pandas(frame, schema, arrow, zone), arrow)
    else:
        for batch in _yielded(f(comm, source), "pyarrow.RecordBatch"):
            yield from _conformed(batch, arrow)


def _yielded(given: Any, expected: str) -> Iterator[Any]:
    if not hasattr(given, "__iter__") or hasattr(given, "columns"):
        raise TypeError(
            f"The function returns a {type(given).__name__}; expected it to yield {expected}."
        )
    return iter(given)


def _conformed(data: Any, arrow: pa.Schema) -> list[pa.RecordBatch]:
    """Fits output to the schema: Spark takes columns by position, and checks no type or null."""
    if not isinstance(data, (pa.RecordBatch, pa.Table)):
        raise TypeError(
            f"The function yields a {type(data).__name__}; expected pyarrow.RecordBatch."
        )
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
