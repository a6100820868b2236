"""A rank's training rows, and the ways in which ranks pool them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from spark_collectives._communicator import Communicator
from spark_collectives._exchange import exchange

# The arguments of lightgbm.Dataset that have a value for each row.
_PER_ROW = ("label", "weight", "init_score", "position")
# A sample may have this many values, or as many as the largest rank has if that is more.
_SAMPLE_VALUES = 1 << 25
# More labels than this are summarised by the means of runs of the sorted labels.
_EXACT_LABELS = 200_000


class TrainingRows(NamedTuple):
    """The features, and the other arguments of ``lightgbm.Dataset``."""

    x: Any
    arguments: dict[str, Any]

    @classmethod
    def of(cls, x: Any, y: Any, dataset: Mapping[str, Any]) -> TrainingRows:
        if len(getattr(x, "shape", ())) != 2:
            shape = getattr(x, "shape", None)
            raise ValueError(f"x has the shape {shape}; expected (rows, features).")
        if len(y) != x.shape[0]:
            raise ValueError(f"x has {x.shape[0]} rows, but y has {len(y)}.")
        arguments = {k: v for k, v in {**dataset, "label": y}.items() if v is not None}
        for name in {*_PER_ROW, "group"} & arguments.keys():
            arguments[name] = np.asarray(arguments[name])
        count = x.shape[0]
        if np.ndim(arguments.get("init_score", 0)) == 1 and arguments["init_score"].size > count:
            # LightGBM's flat form has the scores class by class.
            arguments["init_score"] = arguments["init_score"].reshape(-1, count).T
        if hasattr(x, "to_pandas"):
            x = x.to_pandas()
        return cls(x.tocsr() if scipy.sparse.issparse(x) else x, arguments)

    @property
    def units(self) -> int:
        """The number of queries, or else of rows."""
        return len(self.arguments.get("group", self.arguments["label"]))

    def holders(self, comm: Communicator) -> list[int]:
        """The ranks that have rows. They must have equally many features."""
        shapes = comm.all_gather([self.x.shape]).tolist()
        ranks = [rank for rank, (rows, _) in enumerate(shapes) if rows]
        for rank in ranks:
            if shapes[rank][1] != shapes[ranks[0]][1]:
                raise ValueError(
                    f"x has {shapes[rank][1]} columns on rank {rank}, but {shapes[ranks[0]][1]} on "
                    f"rank {ranks[0]}."
                )
        return ranks

    def with_common_categories(self, comm: Communicator) -> TrainingRows:
        """Gives pandas categories one numbering on all ranks: LightGBM sees only their codes."""
        own = {
            name: dtype if str(dtype) == "category" else None
            for name, dtype in getattr(self.x, "dtypes", {}).items()
        }
        found = comm.all_gather_objects(own if self.x.shape[0] else None)
        every = {rank: each for rank, each in enumerate(found) if each is not None}
        first = min(every)
        for rank, other in every.items():
            if list(other) != list(every[first]):
                raise ValueError(
                    f"x has the columns {list(other)} on rank {rank}, but {list(every[first])} on "
                    f"rank {first}."
                )
        return self._with_categories(
            {
                name: _common_categories(name, [each[name] for each in every.values()])
                for name in every.get(comm.rank, ())
            }
        )

    def continuing(self, known: Sequence[list[Any]]) -> TrainingRows:
        """Gives the categories of an earlier model their numbers in it. New ones follow those."""
        dtypes = getattr(self.x, "dtypes", {})
        own = {name: each.categories for name, each in dtypes.items() if str(each) == "category"}
        return self._with_categories(
            {name: [*old, *own[name].difference(old)] for name, old in zip(own, known)}
        )

    def _with_categories(self, by_column: Mapping[Any, Any]) -> TrainingRows:
        x = self.x
        for name, categories in by_column.items():
            if categories is not None:
                x = x.copy(deep=False)
                x[name] = x[name].cat.set_categories(categories)
        return self._replace(x=x)

    def dealt(self, comm: Communicator, ranks: Sequence[int]) -> TrainingRows:
        """Deals the rows out to those ranks, at random and evenly. A query stays together."""
        group = self.arguments.get("group")
        before = comm.scan(np.array([self.units]))[0] - self.units
        order = np.random.default_rng(comm.rank).permutation(self.units)
        owners = np.asarray(ranks)[(before + order) % len(ranks)]

        def share(peer: int) -> TrainingRows:
            taken = owners == peer
            rows = taken if group is None else np.repeat(taken, group.astype(int))
            own = {name: self.arguments[name][rows] for name in _PER_ROW if name in self.arguments}
            return TrainingRows(
                self.x[rows], own if group is None else {**own, "group": group[taken]}
            )

        return self._made_of(exchange(comm, share))

    def gathered(self, comm: Communicator) -> TrainingRows:
        """All ranks' rows."""
        own = {k: v for k, v in self.arguments.items() if k in (*_PER_ROW, "group")}
        return self._made_of(exchange(comm, lambda _: TrainingRows(self.x, own)))

    def _made_of(self, parts: list[TrainingRows]) -> TrainingRows:
        parts = [each for each in parts if each.x.shape[0]] or parts[:1]
        joined = {
            k: np.concatenate([each.arguments[k] for each in parts]) for k in parts[0].arguments
        }
        return TrainingRows(_joined([each.x for each in parts]), {**self.arguments, **joined})

    def starting_at(self, score: float | None) -> TrainingRows:
        if score is None:
            return self
        scores = np.full(self.x.shape[0], score) + self.arguments.get("init_score", 0)
        return self._replace(arguments={**self.arguments, "init_score": scores})

    def sample(self, comm: Communicator, most: int) -> tuple[Any, bool]:
        """The features of up to about ``most`` of all ranks' rows, and whether those are all."""
        count, values = self.x.shape[0], self.x.size
        room = max(_SAMPLE_VALUES, comm.max(values)) / max(1, comm.sum(values))
        share = min(1, most / comm.sum(count), room)
        rows = np.random.default_rng(comm.rank).permutation(count) < share * count
        own = self.x if share == 1 else self.x[rows]
        return _joined(exchange(comm, lambda _: own)), share == 1

    def pooled_labels(self, comm: Communicator) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """Labels and weights with the mean and the quantiles of all ranks' labels."""
        labels = self.arguments["label"].astype(float).ravel()
        weights = self.arguments.get("weight", np.ones(len(labels))).astype(float).ravel()
        run = -(-comm.sum(len(labels)) // _EXACT_LABELS)
        if run > 1:
            order, starts = np.argsort(labels), np.arange(0, len(labels), run)
            sums = np.add.reduceat((labels * weights)[order], starts)
            weights = np.add.reduceat(weights[order], starts)
            labels, weights = sums[weights > 0] / weights[weights > 0], weights[weights > 0]
        labels, weights = np.concatenate(comm.all_gather_v(np.stack([labels, weights])), axis=1)
        return labels, weights if run > 1 or "weight" in self.arguments else None


def _common_categories(name: object, dtypes: list[Any]) -> Any:
    """The union of a column's categories, or None if the ranks agree already."""
    if all(each is None for each in dtypes):
        return None
    if any(each is None for each in dtypes):
        raise ValueError(f"Column {name!r} of x is a category on some ranks only.")
    first = dtypes[0]
    if all(each == first and each.categories.equals(first.categories) for each in dtypes):
        return None
    if any(each.ordered for each in dtypes):
        raise ValueError(
            f"Column {name!r} of x has ordered categories that differ between the ranks. Give all "
            "ranks the same CategoricalDtype."
        )
    return (
        first.categories.append([each.categories for each in dtypes]).astype("category").categories
    )


def _joined(parts: list[Any]) -> Any:
    if hasattr(parts[0], "iloc"):
        import pandas as pd

        return pd.concat(parts, ignore_index=True)
    if any(map(scipy.sparse.issparse, parts)):
        return scipy.sparse.vstack([scipy.sparse.csr_matrix(each) for each in parts], "csr")
    return np.concatenate(parts)
