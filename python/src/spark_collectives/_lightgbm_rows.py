"""A rank's training rows, and the ways in which ranks pool them."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from spark_collectives._communicator import Communicator, Transfer

# The arguments of lightgbm.Dataset that have a value for each row.
_PER_ROW = ("label", "weight", "init_score", "position")
_BYTES_AT_ONCE = 16 << 20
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

    def with_common_categories(self, comm: Communicator) -> TrainingRows:
        """Gives pandas categories one numbering on all ranks: LightGBM sees only their codes."""
        own = {
            name: dtype if str(dtype) == "category" else None
            for name, dtype in getattr(self.x, "dtypes", {}).items()
        }
        every = comm.all_gather_objects(own)
        for rank, other in enumerate(every):
            if list(other) != list(every[0]):
                raise ValueError(
                    f"x has the columns {list(other)} on rank {rank}, but {list(every[0])} on "
                    "rank 0."
                )
        x = self.x
        for name in own:
            categories = _common_categories(name, [each[name] for each in every])
            if categories is not None:
                x = x.copy(deep=False)
                x[name] = x[name].cat.set_categories(categories)
        return self._replace(x=x)

    def shuffled(self, comm: Communicator) -> TrainingRows:
        """Deals the rows out at random and in equal shares. A query's rows stay together."""
        group = self.arguments.get("group")
        units = self.x.shape[0] if group is None else len(group)
        before = comm.scan(np.array([units]))[0] - units
        owners = (before + np.random.default_rng(comm.rank).permutation(units)) % comm.size

        def share(peer: int) -> TrainingRows:
            taken = owners == peer
            rows = taken if group is None else np.repeat(taken, group)
            own = {name: self.arguments[name][rows] for name in _PER_ROW if name in self.arguments}
            return TrainingRows(
                self.x[rows], own if group is None else {**own, "group": group[taken]}
            )

        parts = _exchange(comm, share)
        joined = {
            k: np.concatenate([each.arguments[k] for each in parts]) for k in parts[0].arguments
        }
        return TrainingRows(_joined([each.x for each in parts]), {**self.arguments, **joined})

    def sample(self, comm: Communicator, most: int) -> tuple[Any, bool]:
        """The features of up to about ``most`` of all ranks' rows, and whether those are all."""
        count, values = self.x.shape[0], self.x.size
        room = max(_SAMPLE_VALUES, comm.max(values)) / max(1, comm.sum(values))
        share = min(1, most / comm.sum(count), room)
        rows = np.random.default_rng(comm.rank).permutation(count) < share * count
        own = self.x if share == 1 else self.x[rows]
        return _joined(_exchange(comm, lambda _: own)), share == 1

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


def _exchange(comm: Communicator, part_for: Callable[[int], Any]) -> list[Any]:
    """An all-to-all of objects, in pieces. The communicator's object calls would fill the JVM."""
    parts = {comm.rank: part_for(comm.rank)}
    for step in range(1, comm.size):
        to, source = (comm.rank + step) % comm.size, (comm.rank - step) % comm.size
        sent = np.frombuffer(pickle.dumps(part_for(to), pickle.HIGHEST_PROTOCOL), np.int8)
        sizes = comm.all_gather([sent.size])
        received = np.empty(sizes[source], np.int8)
        for start in range(0, sizes.max(), _BYTES_AT_ONCE):
            piece = slice(start, start + _BYTES_AT_ONCE)
            comm.batch_send_recv(
                [Transfer.send(sent[piece], to), Transfer.receive(received[piece], source)]
            )
        parts[source] = pickle.loads(received.data)
    return [parts[rank] for rank in range(comm.size)]
