"""The bins that all ranks share, found from a sample of their rows."""

from __future__ import annotations

import ctypes
from typing import Any

import lightgbm
import numpy as np
from lightgbm.basic import _LIB, ZERO_THRESHOLD, _safe_call
from numpy.typing import NDArray


class Bins(lightgbm.Dataset):  # type: ignore[misc, unused-ignore]
    """A Dataset that serves only as a reference, and so need not store a dense sample's rows."""

    def __init__(self, sample: Any, rank: int, ranks: int, **arguments: Any) -> None:
        """On a network, a rank finds the bins of only a range of the columns."""
        super().__init__(sample, **arguments)
        each = -(-sample.shape[1] // ranks)
        self._own = slice(rank * each, (rank + 1) * each)

    def _Dataset__init_from_np2d(
        self, mat: NDArray[Any], params_str: str, ref_dataset: object
    ) -> Bins:
        """Replaces the step that reads an array or a pandas table, and is five times faster.

        LightGBM sorts each column more slowly than NumPy. The values' rows may be lost, because
        they serve only to bundle features, which a Dataset does not take from its reference.
        """
        kind = mat.dtype if mat.dtype == float else np.float32
        columns = [np.empty(0)] * mat.shape[1]
        columns[self._own] = [
            np.sort(column[~(np.abs(column) <= ZERO_THRESHOLD)]).astype(float)
            for column in np.ascontiguousarray(mat[:, self._own].T, kind)
        ]
        rows = np.arange(len(mat), dtype=np.int32)
        pointers = ctypes.c_void_p * len(columns)
        self._handle = ctypes.c_void_p()
        _safe_call(
            _LIB.LGBM_DatasetCreateFromSampledColumn(
                pointers(*(column.ctypes.data for column in columns)),
                pointers(*[rows.ctypes.data] * len(columns)),
                ctypes.c_int32(len(columns)),
                (ctypes.c_int32 * len(columns))(*map(len, columns)),
                ctypes.c_int32(len(mat)),
                ctypes.c_int32(1),  # The rows to store.
                ctypes.c_int64(len(mat)),
                f"enable_bundle=false {params_str}".encode(),
                ctypes.byref(self._handle),
            )
        )
        return self
