"""LightGBM's data-parallel training, through its external reduce-scatter and allgather."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import lightgbm
import numpy as np

from spark_collectives._lightgbm_bins import Bins
from spark_collectives._lightgbm_network import network
from spark_collectives._lightgbm_params import Params
from spark_collectives._lightgbm_resuming import Boosting
from spark_collectives._lightgbm_rows import TrainingRows

if TYPE_CHECKING:
    from spark_collectives._communicator import Communicator

__all__ = ["train"]


def train(
    comm: Communicator,
    params: Mapping[str, Any],
    x: Any,
    y: Any,
    num_boost_round: int = 100,
    callbacks: Sequence[Any] = (),
    **dataset: Any,
) -> lightgbm.Booster:
    """Trains one model on all ranks' rows, and gives it to every rank. A collective call.

    The model is as good as one machine's, however the rows are ordered or spread over the ranks.
    In ``run`` it saves checkpoints, and after a loss goes on from the last one.

    :param params: LightGBM's, equal on all ranks; ``tree_learner`` is data (the default) or voting
    :param x: this rank's features, as ``lightgbm.Dataset`` takes them; it may have no rows
    :param y: this rank's labels
    :param callbacks: as for ``lightgbm.train``; they run on the ranks that have rows
    :param dataset: more arguments of ``lightgbm.Dataset``, such as ``weight`` or ``group``
    """
    settings = Params(params)
    if comm.size > 1:
        settings.check_parallel()
    if dataset.get("reference") is not None:
        raise ValueError("reference is given; leave it out, as the bins come from all ranks' rows.")
    if len(getattr(x, "shape", ())) != 2:
        raise ValueError(f"x has the shape {getattr(x, 'shape', None)}; expected (rows, features).")
    if len(y) != x.shape[0]:
        raise ValueError(f"x has {x.shape[0]} rows, but y has {len(y)}.")
    shapes = comm.all_gather([x.shape]).tolist()
    with_rows = [rank for rank, (rows, _) in enumerate(shapes) if rows]
    if not with_rows:
        raise ValueError("No rank has a row to train on.")
    for rank in with_rows:
        if shapes[rank][1] != shapes[with_rows[0]][1]:
            raise ValueError(
                f"x has {shapes[rank][1]} columns on rank {rank}, but {shapes[with_rows[0]][1]} on "
                f"rank {with_rows[0]}."
            )
    name = comm._next_loop()

    def fit(group: Communicator, *more: Any) -> lightgbm.Booster:
        rows = TrainingRows.of(x, y, dataset)
        return _fit(group, name, settings, rows, num_boost_round, [*callbacks, *more])

    if len(with_rows) == comm.size:
        return fit(comm)
    # LightGBM cannot take an empty rank, so empty ranks wait outside. They hear of every round,
    # because a single wait would run into the timeout.
    has_rows = comm.rank in with_rows
    group = comm.split(int(has_rows))
    booster = fit(group, lambda _: comm.max(1)) if has_rows else None
    while comm.max(0):
        pass
    shared = comm.broadcast_object(booster, with_rows[0])
    assert shared is not None
    return shared


def _fit(
    comm: Communicator,
    name: str | None,
    params: Params,
    rows: TrainingRows,
    rounds: int,
    callbacks: Sequence[Any],
) -> lightgbm.Booster:
    """Trains on a communicator whose ranks all have rows."""
    if comm.size > 1:
        rows = rows.with_common_categories(comm)
        if params.needs_shuffled_rows("position" in rows.arguments):
            rows = rows.shuffled(comm)
    boosting = Boosting(comm, name, params, rows, rounds)
    if boosting.finished is not None:
        return boosting.finished
    if comm.size == 1:
        return boosting.run(params.for_ranks(1), callbacks, **rows.arguments)
    score = None if boosting.resumes else _initial_score(comm, params, rows)
    arguments = rows.arguments
    if score is not None:
        arguments = {**arguments, "init_score": np.full(rows.x.shape[0], score)}

    def after_first_tree(env: Any) -> None:
        if env.iteration == 0:
            _finish_first_tree(env.model, score or 0)

    own, bins = _common_bins(comm, params, rows)
    with network(comm):
        return boosting.run(own, [after_first_tree, *callbacks], reference=bins, **arguments)


def _common_bins(
    comm: Communicator, params: Params, rows: TrainingRows
) -> tuple[dict[str, Any], lightgbm.Dataset]:
    """Bins from a sample of all ranks, and the params that go with them.

    LightGBM's network splits the features among the ranks, and each finds bins from the rows that
    it is given. So all ranks are given the same sample.
    """
    sample, is_all = rows.sample(comm, int(params.get("bin_construct_sample_cnt", 200_000)))
    # The filter would take the sample for all rows, and drop features that are rare in it.
    own = params.for_ranks(comm.size, **({} if is_all else {"feature_pre_filter": False}))
    named = {
        k: v for k, v in rows.arguments.items() if k in ("feature_name", "categorical_feature")
    }
    # On a network LightGBM gives forced bins to the wrong features.
    alone = params.get("forcedbins_filename", "")
    rank, ranks = (0, 1) if alone else (comm.rank, comm.size)
    with nullcontext() if alone else network(comm):
        plain = {name: value for name, value in own.items() if not callable(value)}
        return own, Bins(sample, rank, ranks, params=plain, **named).construct()


def _initial_score(comm: Communicator, params: Params, rows: TrainingRows) -> float | None:
    """All rows' initial score, from a model without features. None if LightGBM's own is right."""
    deciding = params.for_initial_score()
    if deciding is None or "init_score" in rows.arguments:
        return None
    labels, weights = rows.pooled_labels(comm)
    constant = np.zeros((len(labels), 1))
    model = lightgbm.train(
        {**deciding, "verbosity": -1, "num_threads": 1},
        lightgbm.Dataset(constant, labels, weight=weights),
        1,
    )
    return float(model.get_leaf_output(0, 0))


def _finish_first_tree(booster: lightgbm.Booster, score: float) -> None:
    """Adds the initial score to the first tree's leaves, as LightGBM does with its own."""
    if "[tree_learner: serial]" in booster.model_to_string():
        raise ValueError(
            "With these params LightGBM trains each rank alone. Train with ranks=1, or see its "
            "warning in the executor's log for the param to leave out."
        )
    for leaf in range(booster.dump_model()["tree_info"][0]["num_leaves"] if score else 0):
        booster.set_leaf_output(0, leaf, booster.get_leaf_output(0, leaf) + score)
