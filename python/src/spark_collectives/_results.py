"""Makes the actions of a lazy result raise CollectiveError, with no change to PySpark itself."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

Errors = Callable[[], AbstractContextManager[None]]

# The classes of pyspark.sql that lead from a DataFrame to an action.
_QUERIES = ("DataFrame", "GroupedData")


def raising(value: Any, errors: Errors) -> Any:
    """Runs a query's methods inside ``errors``, and those of the queries that they give."""
    kind: type = type(value)
    if inspect.isgenerator(value):
        return _iterated(value, errors)
    if kind.__module__.startswith("pyspark.sql.") and kind.__name__.startswith(_QUERIES):
        value.__class__ = _subclass(kind)
        value._collective_errors = errors
    return value


def _iterated(rows: Iterator[Any], errors: Errors) -> Iterator[Any]:
    with errors():
        yield from rows


@functools.cache
def _subclass(base: type) -> type:
    members: dict[str, Any] = {}
    for name, member in inspect.getmembers(base):
        if isinstance(member, property) and name in ("write", "na", "stat"):
            members[name] = property(_guarded(member.__get__))
        elif inspect.isfunction(inspect.getattr_static(base, name)) and name[0] != "_":
            members[name] = _guarded(member)
    return type(base.__name__, (base,), members)


def _guarded(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        with self._collective_errors():
            return raising(method(self, *args, **kwargs), self._collective_errors)

    return guarded
