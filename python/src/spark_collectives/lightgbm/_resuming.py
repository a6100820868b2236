"""Runs LightGBM's rounds with checkpoints, and goes on from the last one after a loss."""

from __future__ import annotations

import math
import pickle
import time
import zlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from spark_collectives._communicator import Communicator
from spark_collectives.lightgbm._params import Params, replaced
from spark_collectives.lightgbm._rows import TrainingRows
from spark_collectives.lightgbm._validation import Validation

_BYTES_PER_LEAF = 150
_PROGRESS_SECONDS = 0.2
# These callbacks remember earlier rounds, so they are shown those again after a loss.
_REMEMBERING = (type(lightgbm.early_stopping(1)), type(lightgbm.record_evaluation({})))


class _Saved(NamedTuple):
    """A checkpoint. Its model is LightGBM's text, or the Booster once training has ended."""

    params: str
    sums: NDArray[np.float64]
    metrics: list[Any]  # The validation results of each round so far.
    model: str | lightgbm.Booster


class Boosting:
    """The rounds of one call of ``train``. Making it, and ``run``, are collective calls.

    :param name: the checkpoint's; None if the call cannot be recognised in another attempt
    :param start: the user's model to add trees to
    """

    def __init__(
        self,
        comm: Communicator,
        name: str | None,
        params: Params,
        rows: TrainingRows,
        validation: Validation,
        start: lightgbm.Booster | None,
        rounds: int,
    ) -> None:
        self._comm, self._params, self._rows = comm, params, rows
        self._validation, self._start = validation, start
        self._rounds = int(params.get("num_iterations", rounds))
        self._name = name if params.can_continue() else None
        self._reported, self._due = 0.0, False
        self._saved = self._restore()
        self._has_checkpoint = self._saved is not None
        self._metrics = list(self._saved.metrics) if self._saved else []

    @property
    def continues(self) -> bool:
        """Whether there are trees already."""
        return self._saved is not None or self._start is not None

    @property
    def finished(self) -> lightgbm.Booster | None:
        """The model, if an earlier attempt has trained all of it."""
        return (
            None if self._saved is None or isinstance(self._saved.model, str) else self._saved.model
        )

    def run(
        self,
        params: dict[str, Any],
        callbacks: Sequence[Any],
        score: float | None = None,
        bins: lightgbm.Dataset | None = None,
    ) -> lightgbm.Booster:
        """Trains the rounds that are left. All rows begin with ``score``, if that is given."""
        every: list[Any] = [
            lambda env: self._confer(env),
            *callbacks,
            *self._params.early_stopping(),
            lambda env: self._save_if_due(env),
        ]
        # The ranks confer before a callback can stop one, and save what the callbacks have done.
        every[0].order, every[-1].order = -math.inf, math.inf
        start, past, sets = self._start, list(self._metrics), self._validation.sets
        if self._saved is not None:
            first = start.current_iteration() if start else 0
            every = [_resumed(each, first, self._rounds, past) for each in every]
            start = lightgbm.Booster(model_str=str(self._saved.model))

        def dataset(rows: TrainingRows, **more: Any) -> lightgbm.Dataset:
            x, arguments = rows.starting_at(score)
            kind = lightgbm.Dataset if start is None else _ContinuedDataset
            return kind(x, params=params, **arguments, **more)

        data = dataset(self._rows, reference=bins)
        booster = lightgbm.train(
            replaced(params, num_iterations=self._rounds - len(past), early_stopping_round=None),
            data,
            valid_sets=[dataset(each.rows, reference=data) for each in sets] or None,
            valid_names=[each.name for each in sets],
            feval=self._validation.feval,
            init_model=start,
            callbacks=every,
        )
        if self._has_checkpoint:
            self._save(lambda: booster)
        return booster

    def _confer(self, env: Any) -> None:
        self._validation.combine(env)
        self._metrics.append(env.evaluation_result_list)
        if self._comm.rank == 0 and time.monotonic() - self._reported > _PROGRESS_SECONDS:
            self._reported = time.monotonic()
            shown = {each[1]: each[2] for each in env.evaluation_result_list[:1]}
            self._comm.progress(len(self._metrics), self._rounds, **shown)
        size = env.model.num_trees() * int(self._params.get("num_leaves", 31)) * _BYTES_PER_LEAF
        self._due = self._name is not None and self._comm._checkpoints.is_due(size)

    def _save_if_due(self, env: Any) -> None:
        if self._due and len(self._metrics) < self._rounds:
            self._save(env.model.model_to_string)

    def _describe(self) -> str:
        start = self._start and zlib.crc32(self._start.model_to_string().encode())
        sets = [(each.name, each.size) for each in self._validation.sets]
        return f"{self._params.describe(self._rounds)} {start} {sets}"

    def _save(self, model: Callable[[], str | lightgbm.Booster]) -> None:
        sums, data = self._sums, b""
        if self._comm.rank == 0:
            data = pickle.dumps(_Saved(self._describe(), sums, self._metrics, model()))
        try:
            self._comm._checkpoints.save(str(self._name), data)
            self._has_checkpoint = True
        except ValueError as refusal:
            if self._comm.rank == 0:
                self._comm.log(f"{refusal} LightGBM goes on without further checkpoints.")

    def _restore(self) -> _Saved | None:
        data = self._comm._checkpoints.load(self._name) if self._name else None
        if not data:
            return None
        saved: _Saved = pickle.loads(data)
        noise = 1e-9 * self._sums[0]
        same = np.allclose(saved.sums, self._sums, rtol=1e-9, atol=noise, equal_nan=True)
        same = self._comm.broadcast_object(same and saved.params == self._describe())
        if self._comm.rank == 0:
            self._comm.log(
                f"LightGBM resumes after round {len(saved.metrics)}."
                if same
                else "The rows or params have changed since the loss, so LightGBM starts again."
            )
        return saved if same else None

    @cached_property
    def _sums(self) -> NDArray[np.float64]:
        """The count of rows, and sums that tell them from others however they are spread."""
        x, arguments = self._rows
        if hasattr(x, "select_dtypes"):
            columns = [
                column.astype(float).sum() for _, column in x.select_dtypes("number").items()
            ]
        elif scipy.sparse.issparse(x):
            columns = np.bincount(x.indices, np.nan_to_num(x.data), x.shape[1]).tolist()
        else:
            columns = np.sum(x, axis=0, dtype=float, where=x == x).tolist()
        others = [np.sum(arguments.get(name, 0), dtype=float) for name in ("label", "weight")]
        features = np.dot(columns, np.linspace(1, 2, len(columns)))
        return self._comm.all_reduce(np.array([x.shape[0], features, *others], np.float64))


class _ContinuedDataset(lightgbm.Dataset):  # type: ignore[misc, unused-ignore]
    """Adds the saved model's scores to ``init_score``, which LightGBM would replace by them."""

    def _set_init_score_by_predictor(self, *arguments: Any, **keywords: Any) -> lightgbm.Dataset:
        given = self.init_score
        super()._set_init_score_by_predictor(*arguments, **keywords)
        scores = np.asarray(self.get_init_score())
        return (
            self if given is None else self.set_init_score(scores + np.reshape(given, scores.shape))
        )


def _resumed(callback: Any, first: int, rounds: int, past: list[Any]) -> Callable[[Any], None]:
    """Shows a callback the rounds of an undisturbed run, by which a learning rate is scheduled.

    :param past: the metrics of the rounds before the loss
    """

    def shifted(env: Any) -> None:
        def show(done: int, results: Any) -> None:
            span = (first + done, first, first + rounds)
            callback(lightgbm.callback.CallbackEnv(env.model, env.params, *span, results))

        if env.iteration == env.begin_iteration and isinstance(callback, _REMEMBERING):
            for done, results in enumerate(past):
                show(done, results)
        show(len(past) + env.iteration - env.begin_iteration, env.evaluation_result_list)

    for name in ("order", "before_iteration"):
        if hasattr(callback, name):
            setattr(shifted, name, getattr(callback, name))
    return shifted
