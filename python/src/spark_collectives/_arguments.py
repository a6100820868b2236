"""Checks the types of arguments, and gives them as the plain values that the JVM takes."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


def is_frame(value: object) -> bool:
    """Classic and Connect DataFrames have no common class in PySpark 3.5."""
    return hasattr(type(value), "sparkSession")


def session_of(df: DataFrame, name: str) -> SparkSession:
    if not is_frame(df):
        raise TypeError(f"{name} is a {type(df).__name__}; expected a PySpark DataFrame.")
    return df.sparkSession


def whole(value: int, name: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}; expected a whole number.") from None
    if abs(number) >= 2**31:
        raise ValueError(f"{name} is {number}; expected less than 2^31.")
    return int(number)


def text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} is a {type(value).__name__}; expected a string.")
    return value


def names(given: str | Sequence[str], name: str) -> list[str]:
    """One column's name, or several."""
    listed = list(given) if isinstance(given, (list, tuple)) else [given]
    if not listed:
        raise ValueError(f"{name} has no column; expected one or more.")
    return [text(each, name) for each in listed]


def gang(ranks: int | None, options: Mapping[str, object] | None) -> dict[str, object]:
    """The keywords ``ranks`` and ``options``."""
    settings = {text(name, "An option's name"): str(v) for name, v in (options or {}).items()}
    return {"ranks": None if ranks is None else whole(ranks, "ranks"), "options": settings or None}
