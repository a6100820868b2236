"""Checks the types of a call's arguments, and converts them to the values that the JVM takes."""

from __future__ import annotations

import numbers
import operator
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from spark_collectives._arrays import GroupArrays


def is_frame(value: object) -> bool:
    """Classic and Connect DataFrames have no common class in PySpark 3.5."""
    return hasattr(type(value), "sparkSession")


def frame(value: Any, name: str) -> Any:
    if not is_frame(value):
        raise TypeError(f"{name} is a {type(value).__name__}; expected a PySpark DataFrame.")
    return value


def int32(value: int, name: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}; expected a whole number.") from None
    if abs(number) >= 2**31:
        raise ValueError(f"{name} is {number}; expected less than 2^31.")
    return int(number)


def _text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} is a {type(value).__name__}; expected a string.")
    return value


def _number(value: object, name: str) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is {value!r}; expected a number.")
    return float(value)


def _column_names(value: object, name: str) -> list[str]:
    listed = list(value) if isinstance(value, (list, tuple)) else [value]
    if not listed:
        raise ValueError(f"{name} has no column; expected one or more.")
    return [_text(each, name) for each in listed]


def _mesh(value: Any, name: str) -> list[int]:
    if np.shape(value) != (2,):
        raise TypeError(f"{name} is {value!r}; expected a pair (ep, tp).")
    return [int32(value[0], "ep"), int32(value[1], "tp")]


def _parameters(value: object, name: str) -> object:
    return value if is_frame(value) else GroupArrays(value, name)


# A keyword means the same in every call. One that is not listed takes a string.
_CONVERTERS: dict[str, Callable[[Any, str], object]] = {
    **dict.fromkeys(["df", "rows", "queries", "items", "pairs", "users", "exclude"], frame),
    **dict.fromkeys(["user_factors", "item_factors"], frame),
    **dict.fromkeys(["ranks", "top_k", "shard_type"], int32),
    **dict.fromkeys(["weights", "bias"], _parameters),
    **dict.fromkeys(["by", "on", "suffixes"], _column_names),
    "k": lambda value, name: None if value is None else int32(value, name),
    "threshold": _number,
    "mesh": _mesh,
    "path": lambda value, _: os.fsdecode(value),
    "normalize_top_k": lambda value, _: bool(value),
    "dtype": lambda value, _: value if isinstance(value, str) else np.dtype(value).name,
    "options": lambda value, _: (
        {_text(k, "An option's name"): str(value[k]) for k in value} or None
    ),
    # A column that is named must exist, while weights of one group need no group column.
    "group_col": lambda value, name: None if _text(value, name) == "group" else value,
}
_OPTIONAL = "ranks top_k bias by mesh normalize_top_k dtype options activation log".split()
_OPTIONAL += "on threshold exclude_col suffixes".split()


def converted(arguments: Mapping[str, object]) -> dict[str, Any]:
    """Converts each argument by its keyword. None stands for one that is not given."""
    return {
        name: _CONVERTERS.get(name, _text)(value, name)
        for name, value in arguments.items()
        if value is not None or name not in _OPTIONAL
    }
