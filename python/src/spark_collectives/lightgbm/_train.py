"""LightGBM's data-parallel training, through its external reduce-scatter and allgather."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from os import PathLike
from typing import TYPE_CHECKING, Any

import lightgbm
import numpy as np

from spark_collectives.lightgbm._bins import Bins
from spark_collectives.lightgbm._network import network
from spark_collectives.lightgbm._params import Params
from spark_collectives.lightgbm._resuming import Boosting
from spark_collectives.lightgbm._rows import TrainingRows
from spark_collectives.lightgbm._validation import Validation, placed

if TYPE_CHECKING:
    from spark_collectives._communicator import Communicator


def train(
    comm: Communicator,
    params: Mapping[str, Any],
    x: Any,
    y: Any,
    num_boost_round: int = 100,
    callbacks: Sequence[Any] = (),
    *,
    valid_sets: Sequence[Any] = (),
    valid_names: Sequence[str] = (),
    feval: Any = None,
    init_model: lightgbm.Booster | str | PathLike[str] | None = None,
    **dataset: Any,
) -> lightgbm.Booster:
    """Trains one model on all ranks' rows, and gives it to every rank. A collective call.

    The model is as good as one machine's, however the rows are ordered or spread over the ranks.
    In ``run`` it saves checkpoints, and after a loss goes on from the last one.

    :param params: LightGBM's, equal on all ranks; ``tree_learner`` is data (the default) or voting
    :param x: this rank's features, as ``lightgbm.Dataset`` takes them; it may have no rows
    :param y: this rank's labels
    :param callbacks: as for ``lightgbm.train``; they run on the ranks that have rows
    :param valid_sets: this rank's rows of each, as ``(x, y)``, ``(x, y, keywords of a Dataset)`` or
        a new Dataset. Every metric is that of all ranks' rows, so the ranks stop early together
    :param valid_names: and ``feval``, as for ``lightgbm.train``
    :param init_model: the Booster to add trees to, or its file; the same on all ranks
    :param dataset: more arguments of ``lightgbm.Dataset``, such as ``weight`` or ``group``
    """
    settings = Params(params)
    if comm.size > 1:
        settings.check_parallel()
    if dataset.get("reference") is not None:
        raise ValueError("reference is given; leave it out, as the bins come from all ranks' rows.")
    rows = TrainingRows.of(x, y, dataset)
    with_rows = rows.holders(comm)
    if not with_rows:
        raise ValueError("No rank has a row to train on.")
    names = [*valid_names, *(f"valid_{i}" for i in range(len(valid_names), len(valid_sets)))]
    if len(set(names)) < len(names):
        raise ValueError(f"The validation sets have the names {names}; expected different ones.")
    whole = len(with_rows) == 1 or feval is not None or settings.has_metric_of_all_rows()
    sets = [placed(comm, each, name, with_rows, whole) for each, name in zip(valid_sets, names)]
    is_file = isinstance(init_model, (str, PathLike))
    start: Any = lightgbm.Booster(model_file=str(init_model)) if is_file else init_model
    name = comm._next_loop()

    def fit(group: Communicator, *more: Any) -> lightgbm.Booster:
        own = _prepared(group, settings, rows, start)
        validation = Validation(group, sets, feval)
        boosting = Boosting(group, name, settings, own, validation, start, num_boost_round)
        return boosting.finished or _boost(group, boosting, settings, own, [*callbacks, *more])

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


def _prepared(
    comm: Communicator, params: Params, rows: TrainingRows, start: lightgbm.Booster | None
) -> TrainingRows:
    if comm.size > 1:
        rows = rows.with_common_categories(comm)
        if params.needs_shuffled_rows("position" in rows.arguments):
            rows = rows.dealt(comm, range(comm.size))
    if start is None:
        return rows
    if start.num_feature() != rows.x.shape[1]:
        raise ValueError(f"x has {rows.x.shape[1]} columns, but init_model {start.num_feature()}.")
    return rows.continuing(start.pandas_categorical or [])


def _boost(
    comm: Communicator,
    boosting: Boosting,
    params: Params,
    rows: TrainingRows,
    callbacks: Sequence[Any],
) -> lightgbm.Booster:
    """Trains on a communicator whose ranks all have rows."""
    if comm.size == 1:
        return boosting.run(params.for_ranks(1), callbacks)
    score = None if boosting.continues else _initial_score(comm, params, rows)

    def after_first_tree(env: Any) -> None:
        if env.iteration == env.begin_iteration:
            _finish_first_tree(env.model, score or 0)

    own, bins = _common_bins(comm, params, rows)
    with network(comm):
        return boosting.run(own, [after_first_tree, *callbacks], score, bins)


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
