"""Validation sets whose metrics are those of all ranks' rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from numpy.typing import NDArray

from spark_collectives._communicator import Communicator
from spark_collectives.lightgbm._rows import TrainingRows

# These metrics are weighted means over rows, or over queries.
_ROW_MEANS = (
    "l1 l2 rmse quantile huber fair poisson mape gamma tweedie binary_logloss binary_error "
    "multi_logloss multi_error cross_entropy kullback_leibler"
).split()
_QUERY_MEANS = ("ndcg", "map")
_DATASET_FIELDS = ("weight", "group", "init_score", "position")


class ValidationSet(NamedTuple):
    """``is_whole`` says that every rank has all of the set's ``size`` rows."""

    name: str
    rows: TrainingRows
    is_whole: bool
    size: int


def placed(
    comm: Communicator, given: Any, name: str, training_ranks: list[int], whole: bool
) -> ValidationSet:
    """A collective call, after which exactly the ranks that train have rows of the set."""
    if isinstance(given, lightgbm.Dataset):
        given = given.data, given.label, {each: getattr(given, each) for each in _DATASET_FIELDS}
    if not isinstance(given, (tuple, list)) or len(given) not in (2, 3):
        raise TypeError(
            f"valid_sets has a {type(given).__name__} as {name!r}; expected a list of (x, y), of "
            "(x, y, keywords) or of Datasets."
        )
    rows = TrainingRows.of(given[0], given[1], given[2] if len(given) == 3 else {})
    holders, count = rows.holders(comm), comm.sum(rows.x.shape[0])
    if not holders:
        raise ValueError(f"No rank has a row of the validation set {name!r}.")
    whole = whole or comm.sum(rows.units) < len(training_ranks)
    rows = rows.with_common_categories(comm)
    if whole:
        rows = rows.gathered(comm)
    elif holders != training_ranks:
        rows = rows.dealt(comm, training_ranks)
    return ValidationSet(name, rows, whole, count)


class Validation:
    """The sets of one training, and the callback that makes each round's metrics global."""

    def __init__(self, comm: Communicator, sets: Sequence[ValidationSet], feval: Any) -> None:
        self._comm, self.sets, self._feval = comm, sets, feval
        self._predictions: list[NDArray[Any]] = []

    @property
    def feval(self) -> Any:
        return self._feval or self._keep

    def _keep(self, predictions: NDArray[Any], _: object) -> list[Any]:
        self._predictions.append(predictions)
        return []

    def combine(self, env: Any) -> None:
        """Replaces the results in their list, which the later callbacks read."""
        results, predictions, self._predictions = env.evaluation_result_list, self._predictions, []
        numbers = {each.name: i for i, each in enumerate(self.sets)}
        for i, result in enumerate(results):
            name, metric, value, maximize = (result[field] for field in range(4))
            own = self.sets[numbers[name]]
            if own.is_whole:
                # Ranks with unequally many threads round differently, and must still stop together.
                value = self._comm.broadcast(np.array([value], float))[0]
            elif metric == "auc":
                value = _auc(self._comm, predictions[numbers[name]], own.rows)
            else:
                value = _combined(self._comm, metric, value, own.rows)
            fields = (name, metric, value, maximize)
            results[i] = type(result)(*fields) if hasattr(result, "_fields") else fields


def _weights(rows: TrainingRows) -> NDArray[np.float64]:
    return np.asarray(rows.arguments.get("weight", np.ones(rows.x.shape[0])), float).ravel()


def _combined(comm: Communicator, metric: str, value: float, rows: TrainingRows) -> float:
    kind = metric.partition("@")[0]
    if kind == "gamma_deviance":
        return comm.sum(float(value))
    if kind in _QUERY_MEANS:
        sizes = rows.arguments["group"].astype(int)
        weight = (_weights(rows) / np.repeat(sizes, sizes)).sum()
    elif kind in _ROW_MEANS:
        weight = _weights(rows).sum()
    elif kind == "cross_entropy_lambda":
        weight = rows.x.shape[0]
    else:
        raise ValueError(f"The metric {metric} cannot be summed over ranks. Train with ranks=1.")
    power = 2 if kind == "rmse" else 1
    total, weights = comm.all_reduce(np.array([weight and weight * value**power, weight], float))
    return float((total / weights) ** (1 / power))


def _auc(comm: Communicator, scores: NDArray[Any], rows: TrainingRows) -> float:
    """A sample sort gives each rank a range of the scores, with the weights of both classes."""
    weights, positive = _weights(rows), rows.arguments["label"].ravel() > 0
    own = _by_score(scores, weights * positive, weights * ~positive)
    samples = own[np.linspace(0, len(own) - 1, comm.size).astype(int), 0]
    bounds = np.sort(comm.all_gather(samples))[comm.size :: comm.size]
    sent = np.diff([0, *np.searchsorted(own[:, 0], bounds), len(own)])
    arrived = comm.all_to_all(own, sent.tolist(), comm.all_to_all(sent).tolist())
    _, positives, negatives = _by_score(*arrived.T).T
    on_lower_ranks = comm.scan(np.array([negatives.sum()]))[0] - negatives.sum()
    beaten = on_lower_ranks + np.cumsum(negatives) - negatives / 2
    sums = np.array([(positives * beaten).sum(), positives.sum(), negatives.sum()])
    area, all_positives, all_negatives = comm.all_reduce(sums)
    return float(area / (all_positives * all_negatives)) if all_positives * all_negatives else 1.0


def _by_score(scores: NDArray[Any], *weights: NDArray[Any]) -> NDArray[np.float64]:
    """A row for each distinct score, in ascending order, with the sums of its weights."""
    distinct, places = np.unique(scores, return_inverse=True)
    return np.column_stack([distinct, *(np.bincount(places, w, len(distinct)) for w in weights)])
