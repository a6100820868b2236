"""The memory that a worker shares with its rank, and how arrays get into it."""

from __future__ import annotations

import ctypes
import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spark_collectives._channel import Channel, Code, request

# NumPy has no bfloat16, so PyTorch's travel as their bits under this type.
BFLOAT16 = np.dtype([("bfloat16", "<u2")])
# In the order of ElementType.java.
DTYPES: list[np.dtype[Any]] = [
    np.dtype(each) for each in ("i1", "<i4", "<i8", "<f2", BFLOAT16, "<f4", "<f8")
]
# What one buffer of the JVM holds.
_MAX_BYTES = 2**31 - 1024
_KEPT_PLACEMENTS = 1024
_MAX_DIMENSIONS = 16
_SMALLEST_STAGE = 1 << 14
# Arrays in a stage start on a cache line, whatever their type.
_ALIGNMENT = 64
_CLOSE_ON_EXEC = 1


class _Region(NamedTuple):
    start: int
    end: int
    dtype: np.dtype[Any]


class Placed(NamedTuple):
    """Where the rank finds a call's arrays."""

    numbers: list[int]
    # For each array the copy that stands in for it, or None if it lies in shared memory.
    copies: list[NDArray[Any] | None]


def check(dtype: np.dtype[Any], shape: Sequence[int], name: str) -> None:
    if dtype not in DTYPES:
        raise TypeError(
            f"{name} has the dtype {dtype}; expected int8, int32, int64, float16, float32 or "
            "float64. Convert it with astype."
        )
    if len(shape) > _MAX_DIMENSIONS:
        raise ValueError(f"{name} has {len(shape)} dimensions; expected at most {_MAX_DIMENSIONS}.")
    if math.prod(shape) * dtype.itemsize > _MAX_BYTES:
        raise ValueError(
            f"{name}: {math.prod(shape) * dtype.itemsize} bytes; expected less than 2 GiB. Use "
            "several smaller arrays, or slices."
        )


@contextmanager
def _own_file(size: int, may_spill: bool) -> Iterator[tuple[int, str]]:
    """Zeros for where /dev/shm is short: their descriptor, and the path that the rank maps."""
    # Not every build of Python has os.memfd_create.
    create = getattr(ctypes.CDLL(None), "memfd_create", None)
    descriptor = create(b"spark-collectives", _CLOSE_ON_EXEC) if create else -1
    if descriptor >= 0:
        with open(descriptor, "r+b") as memory:
            memory.truncate(size)
            yield descriptor, f"/proc/{os.getpid()}/fd/{descriptor}"
    elif may_spill:
        with tempfile.NamedTemporaryFile(prefix="spark-collectives-") as file:
            file.truncate(size)
            yield file.fileno(), file.name
    else:
        raise MemoryError(
            f"/dev/shm has no room for {size} bytes, this system has no memfd_create, and "
            "spark.io.encryption.enabled rules out a file on disk. Enlarge /dev/shm."
        )


class Memory:
    """Ordinary arrays are copied through a stage for each dtype, which grows as it must."""

    def __init__(self, channel: Channel, may_spill: bool) -> None:
        self._channel = channel
        self._may_spill = may_spill
        self._regions: dict[int, _Region] = {}
        self._released: list[int] = []
        self._allocations = 0
        self._stages: dict[np.dtype[Any], tuple[int, NDArray[Any]]] = {}
        self._placed: dict[object, Placed] = {}

    def allocate(self, dtype: np.dtype[Any], count: int) -> tuple[int, NDArray[Any]]:
        """A new region's number, and its zeros. It is freed with the last view of them."""
        released = [self._released.pop() for _ in range(len(self._released))]
        self._allocations += 1
        number = self._allocations
        numbers = [Code.ALLOCATE, len(released), *released, number, DTYPES.index(dtype), count]
        size = count * dtype.itemsize
        offset, _, path = self._channel.ask(request(numbers)).decode().partition(" ")
        if path:
            with open(path, "r+b") as file:
                mapped = mmap.mmap(file.fileno(), int(offset) + size)
        else:
            with _own_file(size, self._may_spill) as (descriptor, path):
                mapped = mmap.mmap(descriptor, size)
                self._channel.ask(request(numbers, os.fsencode(path)))
        values = np.frombuffer(mapped, dtype, count, int(offset or 0))
        start = values.ctypes.data
        self._regions[number] = _Region(start, start + values.nbytes, dtype)
        weakref.finalize(mapped, self._release, number)
        return number, values

    def _release(self, number: int) -> None:
        del self._regions[number]
        self._released.append(number)

    def find(self, array: NDArray[Any]) -> tuple[int, int] | None:
        """The region and the offset of an array that the rank can use where it lies."""
        if array.base is None or not array.flags.c_contiguous:
            return None
        address = array.ctypes.data
        for number, (start, end, dtype) in list(self._regions.items()):
            if start <= address < end and dtype == array.dtype:
                offset, rest = divmod(address - start, dtype.itemsize)
                return None if rest else (number, offset)
        return None

    def place(self, arrays: Mapping[str, NDArray[Any]]) -> Placed:
        """A loop repeats its calls, so recent answers are kept."""
        key = tuple([(each.dtype, each.shape, self.find(each)) for each in arrays.values()])
        placed = self._placed.get(key)
        if placed is None:
            for name, array in arrays.items():
                check(array.dtype, array.shape, name)
            placed = self._arrange(list(arrays.values()), [place for _, _, place in key])
            if len(self._placed) == _KEPT_PLACEMENTS:
                self._placed.clear()
            self._placed[key] = placed
        return placed

    def _arrange(self, arrays: list[NDArray[Any]], places: list[tuple[int, int] | None]) -> Placed:
        needed: dict[np.dtype[Any], int] = {}
        offsets = []
        for array, place in zip(arrays, places):
            offsets.append(needed.get(array.dtype, 0))
            if place is None:
                needed[array.dtype] = offsets[-1] + array.size + -array.size % _ALIGNMENT
        stages = {dtype: self._stage(dtype, count) for dtype, count in needed.items()}
        placed = Placed([len(arrays)], [])
        for array, place, offset in zip(arrays, places, offsets):
            copy = None
            if place is None:
                number, stage = stages[array.dtype]
                place = (number, offset)
                copy = stage[offset : offset + array.size].reshape(array.shape)
            placed.numbers.extend((*place, array.ndim or 1, *(array.shape or (1,))))
            placed.copies.append(copy)
        return placed

    def _stage(self, dtype: np.dtype[Any], count: int) -> tuple[int, NDArray[Any]]:
        if dtype not in self._stages or self._stages[dtype][1].size < count:
            check(dtype, [count], "The call's arrays together")
            self._stages.pop(dtype, None)
            self._placed.clear()
            roomy = min(max(count + count // 8, _SMALLEST_STAGE), _MAX_BYTES // dtype.itemsize)
            self._stages[dtype] = self.allocate(dtype, roomy)
        return self._stages[dtype]

    def close(self) -> None:
        self._stages.clear()
        self._placed.clear()
