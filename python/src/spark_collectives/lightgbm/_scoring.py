"""What a Python worker does for a model's ``transform``."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.special
from numpy.typing import NDArray

from spark_collectives.lightgbm._features import matrix

# A batch of nothing but nulls does not show its type.
_TYPES = {"number": pa.float64(), "string": pa.string(), "vector": pa.list_(pa.float64())}


def score(
    batches: Iterable[Any], text: str, names: list[str], model: dict[str, Any], classifies: bool
) -> Iterator[Any]:
    """Gives each batch's predictions; for classes, with their raw scores and probabilities."""
    booster = lightgbm.Booster(model_str=text)
    for batch in batches:
        columns = list(map(_arrow, batch if isinstance(batch, tuple) else [batch], model["kinds"]))
        x = matrix(columns, names, model["widths"], booster.pandas_categorical or [])
        if not classifies:
            yield pd.Series(booster.predict(x))
            continue
        raw, probability = _classes(booster, text.partition("\nfeature_names=")[0], x)
        best = probability.argmax(axis=1).astype(float)
        yield pd.DataFrame({"raw": list(raw), "probability": list(probability), "best": best})


def _arrow(column: Any, kind: str) -> pa.ChunkedArray:
    """A column as a pandas UDF gets it. An MLlib vector is a table of its four fields."""
    if isinstance(column, pd.DataFrame):
        types = [pa.int8(), pa.int32(), pa.list_(pa.int32()), pa.list_(pa.float64())]
        fields = [pa.array(column[name], each) for name, each in zip(column, types)]
        data = pa.StructArray.from_arrays(fields, list(column), mask=fields[0].is_null())
    elif column.isna().all():
        data = pa.nulls(len(column), _TYPES[kind])
    else:
        data = pa.array(column)
    return data if isinstance(data, pa.ChunkedArray) else pa.chunked_array([data])


def _classes(booster: lightgbm.Booster, header: str, x: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Derives the probabilities from the raw scores, as a second walk of the trees is slow."""
    raw = np.asarray(booster.predict(x, raw_score=True))
    if "\naverage_output" in header:
        raw /= booster.current_iteration()
    slope = re.search(r" sigmoid:(\S+)", header)
    if raw.ndim == 2 and not slope:
        return raw, scipy.special.softmax(raw, axis=1)
    raw = np.column_stack([-raw, raw]) if raw.ndim == 1 else raw
    each = scipy.special.expit(raw * float(slope[1] if slope else 1))
    return raw, each / each.sum(axis=1, keepdims=True)
