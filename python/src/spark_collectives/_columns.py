"""Arrow columns as NumPy and SciPy matrices, with no Python object for a row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

if TYPE_CHECKING:
    import scipy.sparse

# How Spark stores the vectors of both ml and mllib. A dense one has no size and no indices.
_VECTOR_FIELDS = ["type", "size", "indices", "values"]


def _is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(kind) for test in tests)


def is_vector(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return [field.name for field in kind] == _VECTOR_FIELDS
    return bool(pa.types.is_list(kind) and _is_number(kind.value_type))


def first_width(chunk: pa.Array) -> int:
    """The length of the first row's vector, or 0 if that row has none."""
    first = chunk[0] if is_vector(chunk.type) else None
    if first is None or not first.is_valid:
        return 0
    if pa.types.is_list(chunk.type):
        return len(first)
    return int(first["size"].as_py() if first["size"].is_valid else len(first["values"]))


def _numbers(values: pa.Array) -> NDArray[Any]:
    plain = values.cast(pa.float64()) if pa.types.is_decimal(values.type) else values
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

    def __init__(self, name: str, data: pa.ChunkedArray, width_if_empty: int) -> None:
        self._name = name
        self._data = data
        self._width = first_width(data.chunk(0)) if len(data) else width_if_empty

    def dense(self, dtype: DTypeLike | None) -> NDArray[Any]:
        if _is_number(self._data.type):
            if self._data.null_count:
                self._refuse_nulls(self._data, 0)
            parts = [_numbers(chunk) for chunk in self._data.chunks]
            nothing = _numbers(pa.nulls(0, self._data.type))
            return np.concatenate([nothing, *parts], dtype=dtype, casting="unsafe")
        own = self._dtype("numbers, arrays of numbers")
        matrix = np.zeros((len(self._data), self._width), own if dtype is None else dtype)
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

        bands = [csr_matrix((0, self._width), dtype=self._dtype("arrays of numbers"))]
        for entries, values, indices in self._blocks():
            shape = (len(entries), self._width)
            if indices is None:
                bands.append(csr_matrix(values.reshape(shape)))
            else:
                starts = np.concatenate([[0], np.cumsum(entries)])
                bands.append(csr_matrix((values, indices, starts), shape, copy=True))
                bands[-1].eliminate_zeros()
        return vstack(bands, format="csr")

    def _dtype(self, expected: str) -> np.dtype[Any]:
        kind = self._data.type
        if not is_vector(kind):
            raise TypeError(
                f"Column '{self._name}' has the type {kind}; expected {expected} or MLlib "
                "vectors. Use to_pandas or to_arrow."
            )
        element = kind.value_type if pa.types.is_list(kind) else pa.float64()
        return _numbers(pa.nulls(0, element)).dtype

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
        if values.null_count:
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
        if listed.size and not 0 <= listed.min() <= listed.max() < self._width:
            raise ValueError(f"Column '{self._name}' has a sparse vector with an index outside it.")
        if not sparse.all():
            indices = np.arange(len(values)) - np.repeat(np.cumsum(entries) - entries, entries)
            indices[np.repeat(sparse, entries)] = listed
        return _Block(entries, _numbers(values), indices)

    def _check_lengths(self, lengths: NDArray[Any], first: int) -> None:
        for row in np.flatnonzero(lengths != self._width)[:1]:
            raise self._bad_row(
                first + row,
                f"holds a vector of length {lengths[row]}; expected {self._width}, as in the rows "
                "before it",
            )

    def _refuse_nulls(self, data: pa.Array | pa.ChunkedArray, first: int) -> None:
        row = first + np.flatnonzero(np.asarray(data.is_null()))[0]
        raise self._bad_row(row, "is null. Drop or fill such rows first")

    def _bad_row(self, row: int, problem: str) -> ValueError:
        return ValueError(f"In row {row} of this rank, column '{self._name}' {problem}.")
