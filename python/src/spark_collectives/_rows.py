"""A rank's rows."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from spark_collectives._batches import Batches, evened_out

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    import scipy.sparse

    from spark_collectives._columns import Column
    from spark_collectives._communicator import Communicator
    from spark_collectives._input import WorkerInput


class Rows:
    """One rank's rows, as ``run`` gives them. Iterating gives Arrow batches, as often as asked."""

    def __init__(self, comm: Communicator, source: WorkerInput) -> None:
        from spark_collectives._columns import first_width, is_vector

        self._comm, self._source = comm, source
        self._random = np.random.default_rng(comm.rank)
        # The last arguments of batches, and their arrays and largest share.
        self._evened: tuple[str, list[NDArray[Any]], int] = ("", [], 0)
        self._batches = source.read_all()
        # An empty rank needs the widths too, or its arrays would not fit the others'.
        self._widths = np.zeros(len(source.arrow), np.int64)
        if comm.size > 1 and any(map(is_vector, source.arrow.types)):
            self._widths[:] = [first_width(each) for each in self.to_arrow().columns]
            comm.all_reduce(self._widths, "max")

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return iter(self._batches)

    def __len__(self) -> int:
        """The number of rows."""
        return sum(batch.num_rows for batch in self._batches)

    def to_arrow(self) -> pa.Table:
        """All columns as an Arrow table, without a copy."""
        import pyarrow as pa

        return pa.Table.from_batches(self._batches, self._source.arrow)

    def to_pandas(self) -> pd.DataFrame:
        """All columns as a pandas DataFrame, with the types that ``mapInPandas`` gives."""
        from spark_collectives._pandas import to_pandas

        return to_pandas(self.to_arrow(), self._source.schema, self._source.header["zone"])

    def to_numpy(
        self,
        column: str | Sequence[str],
        dtype: DTypeLike | None = None,
        nulls_as_nan: bool = False,
    ) -> NDArray[Any]:
        """A column as a new array: 1-D for numbers, and 2-D for arrays and MLlib vectors.

        A list of columns gives one 2-D array, with the columns side by side. A rank without rows
        gets the width of the others'. Nulls are refused, unless ``nulls_as_nan`` makes them NaN,
        and with that all values floats.
        """
        from spark_collectives._columns import side_by_side

        if not isinstance(column, (list, tuple)):
            return self._column(str(column), nulls_as_nan).dense(dtype)
        if not column:
            raise ValueError("column is an empty list; expected at least one name.")
        return side_by_side([self._column(name, nulls_as_nan).dense(dtype) for name in column])

    def batches(
        self,
        size: int,
        columns: str | Sequence[str | Sequence[str]],
        shuffle: bool = False,
        seed: int | None = None,
        floats: DTypeLike = np.float32,
        nulls_as_nan: bool = False,
    ) -> Batches:
        """Minibatches that give every rank equally many steps, and every row once in each pass.

        It is a collective call, which first moves rows to the ranks that have too few. A batch has
        at most ``size`` rows, and the sizes of a pass differ by at most one.

        :param columns: a batch is a tuple with an array for each entry, as ``to_numpy`` gives it;
            for a single name, it is that array
        :param shuffle: whether each pass draws a new order of the rank's rows
        :param seed: for those orders; by default they go on from the last call's
        :param floats: the type of the arrays of floats. Integers keep theirs
        """
        if operator.index(size) < 1 or not columns:
            raise ValueError(f"size is {size} and columns {columns}; expected at least 1 of each.")
        bare, key = isinstance(columns, str), repr((columns, floats, nulls_as_nan))
        if self._evened[0] != key:
            entries = [columns] if isinstance(columns, str) else columns
            read = (self.to_numpy(each, None, nulls_as_nan) for each in entries)
            arrays = [a.astype(floats, copy=False) if a.dtype.kind == "f" else a for a in read]
            self._evened = (key, *evened_out(self._comm, arrays))
        _, arrays, most = self._evened
        random = self._random if seed is None else np.random.default_rng([seed, self._comm.rank])
        return Batches(arrays, -(-most // size), random if shuffle else None, bare)

    def to_scipy(self, column: str) -> scipy.sparse.csr_matrix:
        """A column of arrays or MLlib vectors as a CSR matrix. Sparse vectors stay sparse."""
        return self._column(column).sparse()

    def _column(self, name: str, nulls_as_nan: bool = False) -> Column:
        from spark_collectives._columns import Column

        names = self._source.arrow.names
        found = [i for i, each in enumerate(names) if each == name] or [
            i for i, each in enumerate(names) if each.lower() == str(name).lower()
        ]
        if len(found) != 1:
            raise ValueError(f"column is {name!r}; expected exactly one of the columns {names}.")
        data = self.to_arrow().column(found[0])
        return Column(name, data, int(self._widths[found[0]]), nulls_as_nan)
