"""A rank's rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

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

        self._source = source
        self._batches = source.read_all()
        # An empty rank needs the widths too, or its arrays would not fit the others'.
        self._widths = np.zeros(len(source.arrow), np.int64)
        if comm.size > 1 and any(map(is_vector, source.arrow.types)):
            if self._batches:
                self._widths[:] = [first_width(each) for each in self._batches[0].columns]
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

    def to_numpy(self, column: str, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """A column as a new array: 1-D for numbers, and 2-D for arrays and MLlib vectors.

        A rank without rows gets the width of the others'. Nulls are refused.
        """
        return self._column(column).dense(dtype)

    def to_scipy(self, column: str) -> scipy.sparse.csr_matrix:
        """A column of arrays or MLlib vectors as a CSR matrix. Sparse vectors stay sparse."""
        return self._column(column).sparse()

    def _column(self, name: str) -> Column:
        from spark_collectives._columns import Column

        names = self._source.arrow.names
        found = [i for i, each in enumerate(names) if each == name] or [
            i for i, each in enumerate(names) if each.lower() == str(name).lower()
        ]
        if len(found) != 1:
            raise ValueError(f"column is {name!r}; expected exactly one of the columns {names}.")
        return Column(name, self.to_arrow().column(found[0]), int(self._widths[found[0]]))
