"""Arrow columns as NumPy and SciPy matrices, with no Python object for a row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

if TYPE_CHECKING:
    import scipy.sparse

# How Spark stores the vectors of both ml and mllib. A dense one has no size and no indices.
_VECTOR_FIELDS = ["type", "size", "indices", "values"]
_BAND_ROWS = 2048


def _is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(kind) for test in tests)


def is_vector(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return [field.name for field in kind] == _VECTOR_FIELDS
    return bool(pa.types.is_list(kind) and _is_number(kind.value_type))


def first_width(data: pa.ChunkedArray) -> int:
    """The length of the first vector that is not null, or 0 if there is none."""
    for chunk in data.chunks if is_vector(data.type) else ():
        if chunk.null_count < len(chunk):
            first = chunk[int(_numbers(chunk.is_valid()).argmax())]
            if pa.types.is_list(chunk.type):
                return len(first)
            return int(first["size"].as_py() if first["size"].is_valid else len(first["values"]))
    return 0


def side_by_side(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Joins columns and matrices into one matrix, in bands of rows that fit the CPU's cache."""
    blocks = [part[:, None] if part.ndim == 1 else part for part in parts]
    if len(blocks) == 1:
        return blocks[0]
    kind = np.result_type(*{block.dtype for block in blocks})
    matrix = np.empty((len(blocks[0]), sum(block.shape[1] for block in blocks)), kind)
    for start in range(0, len(matrix), _BAND_ROWS):
        band = slice(start, start + _BAND_ROWS)
        np.concatenate([block[band] for block in blocks], axis=1, out=matrix[band])
    return matrix


def _numbers(values: pa.Array) -> NDArray[Any]:
    """Nulls become NaN."""
    as_floats = pa.types.is_decimal(values.type) or (values.null_count and values.type == "bool")
    plain = values.cast(pa.float64()) if as_floats else values
    return np.asarray(plain.to_numpy(zero_copy_only=False))


def _flat(lists: pa.Array) -> tuple[NDArray[Any], pa.Array]:
    """Each row's number of entries, and all entries."""
    offsets = lists.offsets.to_numpy()
    return np.diff(offsets), lists.values[offsets[0] : offsets[-1]]


class _Block(NamedTuple):
    """The vectors of one batch. ``indices`` is None if all are dense."""

    entries: NDArray[Any]
    values: NDArray[Any]
    indices: NDArray[Any] | None


class Column:
    """One column of a rank's rows, which it checks and converts."""

    def __init__(
        self, name: str, data: pa.ChunkedArray, width_if_empty: int, nulls_as_nan: bool = False
    ) -> None:
        self._name = name
        self._data = data
        self._nulls_as_nan = nulls_as_nan
        self.has_vectors = is_vector(data.type)
        self.width = first_width(data) if data.null_count < len(data) else width_if_empty
        if _is_number(data.type):
            self.width = 1

    def stored_values(self) -> int:
        """How many values the column holds, without the zeros that sparse vectors leave out."""
        if not pa.types.is_struct(self._data.type):
            return len(self._data) * self.width
        return sum(len(_flat(chunk.field("values"))[1]) for chunk in self._data.chunks)

    def dense(self, dtype: DTypeLike | None) -> NDArray[Any]:
        if self._nulls_as_nan and np.dtype(float if dtype is None else dtype).kind != "f":
            raise ValueError(f"dtype is {dtype}; expected floats, which can hold NaN.")
        if _is_number(self._data.type):
            if self._data.null_count and not self._nulls_as_nan:
                self._refuse_nulls(self._data, 0)
            parts = [_numbers(chunk) for chunk in self._data.chunks]
            kind = self._dtype_of(self._data.type) if dtype is None else dtype
            return np.concatenate([np.empty(0, kind), *parts], dtype=kind, casting="unsafe")
        own = self._dtype("numbers, arrays of numbers")
        if self._nulls_as_nan and self._data.null_count:
            present, places = self._without_nulls()
            rows = present.dense(dtype)
            return np.vstack([rows, np.full(self.width, np.nan, rows.dtype)]).take(places, 0)
        matrix = np.zeros((len(self._data), self.width), own if dtype is None else dtype)
        start = 0
        for entries, values, indices in self._blocks():
            band = matrix[start : start + len(entries)]
            if indices is None:
                band[...] = values.reshape(band.shape)
            else:
                band[np.repeat(np.arange(len(entries)), entries), indices] = values
            start += len(entries)
        return matrix

    def sparse(self) -> scipy.sparse.csr_matrix:
        from scipy.sparse import csr_matrix, vstack

        if self._nulls_as_nan and self._data.null_count:
            present, places = self._without_nulls()
            missing = csr_matrix(np.full(self.width, np.nan))
            return vstack([present.sparse(), missing], format="csr")[places]
        bands = [csr_matrix((0, self.width), dtype=self._dtype("arrays of numbers"))]
        for entries, values, indices in self._blocks():
            shape = (len(entries), self.width)
            if indices is None:
                bands.append(csr_matrix(values.reshape(shape)))
            else:
                starts = np.concatenate([[0], np.cumsum(entries)])
                bands.append(csr_matrix((values, indices, starts), shape, copy=True))
                bands[-1].eliminate_zeros()
        return vstack(bands, format="csr")

    def _without_nulls(self) -> tuple[Column, NDArray[Any]]:
        """The rows that are not null, and each row's place among them; -1 for a null."""
        valid = np.asarray(self._data.is_valid())
        present = Column(self._name, self._data.drop_null(), self.width, nulls_as_nan=True)
        return present, np.where(valid, np.cumsum(valid) - 1, -1)

    def _dtype_of(self, number: pa.DataType) -> np.dtype[Any]:
        """It does not depend on the rows, so that all ranks have the same."""
        own = _numbers(pa.nulls(0, number)).dtype
        return np.dtype(float) if self._nulls_as_nan and own.kind != "f" else own

    def _dtype(self, expected: str) -> np.dtype[Any]:
        kind = self._data.type
        if not is_vector(kind):
            raise TypeError(
                f"Column '{self._name}' has the type {kind}; expected {expected} or MLlib "
                "vectors. Use to_pandas or to_arrow."
            )
        element = kind.value_type if pa.types.is_list(kind) else pa.float64()
        return self._dtype_of(element)

    def _blocks(self) -> Iterator[_Block]:
        first = 0
        for chunk in self._data.chunks:
            if chunk.null_count:
                self._refuse_nulls(chunk, first)
            yield self._block(chunk, first)
            first += len(chunk)

    def _block(self, chunk: pa.Array, first: int) -> _Block:
        is_list = pa.types.is_list(chunk.type)
        entries, values = _flat(chunk if is_list else chunk.field("values"))
        if values.null_count and not self._nulls_as_nan:
            at = np.flatnonzero(_numbers(values.is_null()))[0]
            row = first + np.searchsorted(np.cumsum(entries), at, side="right")
            raise self._bad_row(row, "holds a null element; expected numbers")
        if is_list or chunk.field("size").null_count == len(chunk):
            self._check_lengths(entries, first)
            return _Block(entries, _numbers(values), None)
        sparse = _numbers(chunk.field("size").is_valid())
        self._check_lengths(
            np.where(sparse, _numbers(chunk.field("size").fill_null(0)), entries), first
        )
        indices = listed = _numbers(_flat(chunk.field("indices"))[1])
        if listed.size and not 0 <= listed.min() <= listed.max() < self.width:
            raise ValueError(f"Column '{self._name}' has a sparse vector with an index outside it.")
        if not sparse.all():
            indices = np.arange(len(values)) - np.repeat(np.cumsum(entries) - entries, entries)
            indices[np.repeat(sparse, entries)] = listed
        return _Block(entries, _numbers(values), indices)

    def _check_lengths(self, lengths: NDArray[Any], first: int) -> None:
        for row in np.flatnonzero(lengths != self.width)[:1]:
            raise self._bad_row(
                first + row,
                f"holds a vector of length {lengths[row]}; expected {self.width}, as in the rows "
                "before it",
            )

    def _refuse_nulls(self, data: pa.Array | pa.ChunkedArray, first: int) -> None:
        row = first + np.flatnonzero(np.asarray(data.is_null()))[0]
        raise self._bad_row(row, "is null. Drop or fill such rows first")

    def _bad_row(self, row: int, problem: str) -> ValueError:
        return ValueError(f"In row {row} of this rank, column '{self._name}' {problem}.")
