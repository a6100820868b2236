"""LightGBM on a gang, beside LightGBM on one machine with all the rows."""

import os
import re
import time
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import spark_collectives as collectives

COMMON = {"verbose": -1, "num_leaves": 15, "num_threads": 1, "deterministic": True}
RANKS, ROWS, QUERY = 4, 6000, 10
ARRANGEMENTS = ("by feature", "by label", "one key each", "three rows", "an empty rank")

# On several machines LightGBM estimates a leaf's rows from their hessians. Where those vary much,
# min_data_in_leaf would stop other splits than on one machine.
ANY_LEAF = {"min_data_in_leaf": 1}
# These give one machine's trees, up to rounding and that estimate.
EXACT = [
    {"objective": "regression"},
    {"objective": "regression", "reg_sqrt": True, "boosting": "dart"},
    {"objective": "huber", "alpha": 5},
    {"objective": "binary", "is_unbalance": True},
    {"objective": "multiclass", "num_class": 3},
    {"objective": "lambdarank", **ANY_LEAF},
    {"objective": "poisson", **ANY_LEAF},
    {"objective": "tweedie"},
    {"objective": "cross_entropy"},
]
# These draw rows, or average the ranks' quantiles.
RANDOM = [
    {"objective": "l1"},
    {"objective": "quantile", "alpha": 0.9},
    {"objective": "regression", "tree_learner": "voting", "top_k": 2},
    {"objective": "regression", "data_sample_strategy": "goss", **ANY_LEAF},
    {"objective": "regression", "boosting": "rf", "subsample": 0.5, "subsample_freq": 1},
    {"objective": "lambdarank", "bagging_fraction": 0.8, "bagging_freq": 1},
    {"objective": "binary", "use_quantized_grad": True},
]


def table(random, objective):
    """A year, a time, a rare flag and noise; and labels of the objective's kind."""
    x = random.normal(size=(ROWS, 6))
    x[:, 0] = random.integers(2020, 2024, ROWS)
    x[:, 2] = random.random(ROWS) < 0.02
    signal = (x[:, 0] - 2021.5) + 2 * x[:, 1] + 3 * x[:, 2] + random.normal(0, 0.5, ROWS)
    if objective in ("multiclass", "lambdarank"):
        return x, np.digitize(signal, [-1, 2]).astype(float)
    if objective in ("binary", "cross_entropy"):
        return x, (signal > 2).astype(float)
    return x, np.maximum(0, 3 * signal)


def arranged(random, how, x, y):
    """The rows of each rank."""
    by_label = how == "by label" or (how != "by feature" and random.random() < 0.5)
    order = np.argsort(y if by_label else x[:, random.integers(3)], kind="stable")
    if how == "one key each":
        return [order[x[order, 0] == 2020 + rank] for rank in range(RANKS)]
    if how in ARRANGEMENTS[:2]:
        return np.array_split(order, RANKS)
    few = 3 if how == "three rows" else 0
    parts = np.array_split(order[few:], RANKS - 1)
    parts.insert(random.integers(RANKS), order[:few])
    return parts


def queries(count):
    return np.diff([*range(0, count, QUERY), count])


def loss(params, predicted, y):
    if params["objective"] == "quantile":
        return np.mean((y - predicted) * (params["alpha"] - (y < predicted)))
    if params["objective"] == "lambdarank":
        return 1 - np.corrcoef(predicted, y)[0, 1]
    if params["objective"] == "multiclass":
        return -np.log(predicted[np.arange(len(y)), y.astype(int)]).mean()
    return np.sqrt(np.mean((predicted - y) ** 2))


@pytest.mark.parametrize("seed", range(int(os.environ.get("ESTIMATOR_TRIES", "5"))))
def test_any_order_of_the_rows_gives_one_machines_model(classic, seed):
    random = np.random.default_rng(seed)
    jobs = []
    for i, case in enumerate(EXACT + RANDOM):
        x, y = table(random, case["objective"])
        how = ARRANGEMENTS[(seed + i) % len(ARRANGEMENTS)]
        if case["objective"] == "lambdarank" and how != "one key each":
            # A query of equal labels would teach nothing.
            parts = arranged(random, how, x, x[:, 0])
        else:
            parts = arranged(random, how, x, y)
        weights = random.uniform(0.5, 2, ROWS) if random.random() < 0.5 else None
        form = scipy.sparse.csr_matrix if random.random() < 0.3 else np.asarray
        shares = [
            {
                "x": form(x[rows]),
                "y": y[rows],
                "weight": None if weights is None else weights[rows],
                "group": queries(len(rows)) if case["objective"] == "lambdarank" else None,
            }
            for rows in parts
        ]
        jobs.append(({**COMMON, **case}, how, shares, x[np.concatenate(parts)]))

    def fit(comm, rows):
        from spark_collectives.lightgbm import train

        models = [train(comm, p, num_boost_round=30, **own[comm.rank]) for p, _, own, _ in jobs]
        return comm.gather_objects(models)

    by_rank = collectives.run(classic.range(0, RANKS, 1, RANKS), fit)
    for i, (params, how, shares, x) in enumerate(jobs):
        whole = {
            name: None if shares[0][name] is None else np.concatenate([s[name] for s in shares])
            for name in ("y", "weight", "group")
        }
        data = lightgbm.Dataset(x, whole.pop("y"), **whole)
        alone = lightgbm.train({**params, "tree_learner": "serial"}, data, 30)
        unseen, truth = table(random, params["objective"])
        found = [models[i].predict(unseen) for models in by_rank]
        assert all((each == found[0]).all() for each in found), (params, how)
        ratio = loss(params, found[0], truth) / loss(params, alone.predict(unseen), truth)
        assert ratio < (1.02 if i < len(EXACT) else 1.1), (params["objective"], i, how)


@pytest.mark.parametrize("rows", [5100, 450_000])
def test_the_first_score_is_that_of_all_rows(classic, rows):
    """The features tell nothing, so a model is its first score. Many labels are summarised."""
    objectives = "l2 l1 huber fair poisson quantile mape gamma tweedie xentropy xentlambda binary"
    cases = [{**COMMON, "objective": name} for name in objectives.split()]

    def labelled():
        random = np.random.default_rng(0)
        return np.zeros((rows, 1)), np.sort(random.beta(1, 4, rows)), random.uniform(1, 3, rows)

    def fit(comm, _):
        from spark_collectives.lightgbm import train

        own = slice(None, -100) if comm.rank == 0 else slice(-100, None)
        x, y, weight = (each[own] for each in labelled())
        labels = [y > 0.5 if case["objective"] == "binary" else y for case in cases]
        return [train(comm, case, x, y, 1, weight=weight) for case, y in zip(cases, labels)]

    x, y, weight = labelled()
    for case, found in zip(cases, collectives.run(classic.range(0, 2, 1, 2), fit)):
        data = lightgbm.Dataset(x, y > 0.5 if case["objective"] == "binary" else y, weight=weight)
        expected = lightgbm.train(case, data, 1).predict(x[:1])
        assert found.predict(x[:1]) == pytest.approx(expected, rel=1e-3), case


def test_categories_have_one_numbering_and_no_socket_is_opened(classic):
    def sockets():
        names = (f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd"))
        links = (os.readlink(name) for name in names if os.path.islink(name))
        return {link for link in links if link.startswith("socket:")}

    def fit(comm, rows):
        from spark_collectives.lightgbm import train

        frame, before = rows.to_pandas(), sockets()
        x = frame[["city"]].astype("category")
        ordered = x.assign(city=x.city.cat.as_ordered())
        with pytest.raises(ValueError, match="'city' of x has ordered categories that differ"):
            train(comm, COMMON, ordered, frame.y)

        def opens_no_socket(_):
            assert sockets() == before

        own = list(x.city.cat.categories)
        models = [
            train(comm, {**COMMON, "objective": name}, x, frame.y, callbacks=[opens_no_socket])
            for name in ("l2", "l1")
        ]
        assert list(x.city.cat.categories) == own
        return models

    # Rank 0 has the cities c and d, and rank 1 has b, c and one row of a.
    df = classic.range(0, 2000, 1, 2).selectExpr("if(id = 1999, 0, 2 + id % 2 - id div 1000) AS n")
    for model in collectives.run(df.selectExpr("char(97 + n) AS city", "10d * n AS y"), fit):
        assert model.pandas_categorical == [list("abcd")]
        cities = pd.DataFrame({"city": list("dcb")}).astype("category")
        assert model.predict(cities) == pytest.approx([30, 20, 10], abs=0.1)


def test_the_datasets_arguments_and_an_objective_of_ones_own(classic, tmp_path):
    x, y = table(np.random.default_rng(0), "regression")
    order = np.argsort(y)
    x, y = x[order], y[order]
    (tmp_path / "bins.json").write_text('[{"feature": 4, "bin_upper_bound": [0.125]}]')

    def cases(rows):
        def squared_error(scores, _):
            return scores - y[rows], np.ones(len(scores))

        names = {"feature_name": list("abcdef"), "categorical_feature": ["a"]}
        return [
            ({"objective": squared_error}, {}),
            ({}, {"init_score": y[rows] / 2, **names}),
            ({"forcedbins_filename": str(tmp_path / "bins.json"), "max_bin": 4}, {}),
            ({"bin_construct_sample_cnt": 3000, "boost_from_average": False}, {}),
        ]

    def fit(comm, _):
        from spark_collectives.lightgbm import train

        own = np.array_split(np.arange(ROWS), comm.size)[comm.rank]
        return [train(comm, COMMON | p, x[own], y[own], 20, **more) for p, more in cases(own)]

    found = collectives.run(classic.range(0, 3, 1, 3), fit)
    for model, (params, more) in zip(found, cases(slice(None))):
        alone = lightgbm.train(COMMON | params, lightgbm.Dataset(x, y, **more), 20)
        errors = [np.abs(each.predict(x) - y).mean() for each in (model, alone)]
        assert errors[0] == pytest.approx(errors[1], rel=0.01), params
        assert model.feature_name() == alone.feature_name()


METRICS = {
    "regression": "l1,l2,rmse,quantile,huber,fair,mape",
    "gamma": "gamma,gamma_deviance,poisson,tweedie",
    "binary": "auc,binary_logloss,binary_error,cross_entropy,cross_entropy_lambda,kldiv",
    "cross_entropy": "average_precision,auc",
    "multiclass": "multi_logloss,multi_error",
    "lambdarank": "ndcg,map",
}


def test_a_validation_metric_is_that_of_all_rows(classic):
    """The rows are sorted by label, so that no rank's own metric is near that of all."""
    random, cases = np.random.default_rng(1), []
    for i, (objective, metrics) in enumerate([*METRICS.items()] * 2):
        x, y = table(random, objective)
        y = y + (objective == "gamma")
        order = np.argsort(x[:, 1] if objective == "lambdarank" else y, kind="stable")
        whole = {"x": x[order], "y": y[order], "weight": random.uniform(0.5, 2, ROWS)}
        # The second time, rank 0 has only rows to validate on, and rank 3 only rows to train on.
        ends = [[0, 0, 1000, 3000, ROWS], [0, 500, 5000, ROWS, ROWS]]
        ends = ends if i >= len(METRICS) else [[0, 1000, 2000, 3000, ROWS]] * 2
        params = {**COMMON, "objective": objective, "metric": metrics}
        cases.append((params | {"num_class": 3 if objective == "multiclass" else 1}, whole, ends))

    def share(params, whole, start, end):
        own = {name: values[start:end] for name, values in whole.items()}
        group = [QUERY] * ((end - start) // QUERY) if params["objective"] == "lambdarank" else None
        return own.pop("x"), own.pop("y"), {**own, "group": group}

    def fit(comm, _):
        from spark_collectives.lightgbm import train

        def mean_score(scores, data):
            return "mean score", scores.mean(), True

        models = []
        for i, (params, whole, ends) in enumerate(cases):
            (x, y, more), valid = (
                share(params, whole, *e[comm.rank : comm.rank + 2]) for e in ends
            )
            valid = lightgbm.Dataset(valid[0], valid[1], **valid[2]) if i % 2 else valid
            feval = mean_score if i == len(METRICS) else None
            models.append(train(comm, params, x, y, 4, valid_sets=[valid], feval=feval, **more))
        return models

    for model, (params, whole, _) in zip(collectives.run(classic.range(4), fit, ranks=4), cases):
        x, y, more = share(params, whole, 0, ROWS)
        scored = lightgbm.Dataset(x, y, init_score=model.predict(x, raw_score=True), **more)
        expected = {each[1]: each[2] for each in lightgbm.Booster(params, scored).eval_train()}
        found = dict(model.best_score["valid_0"])
        assert found.pop("mean score", model.predict(x).mean()) == pytest.approx(
            model.predict(x).mean()
        )
        assert found == pytest.approx(expected, rel=1e-5), params


def test_a_model_is_continued_with_its_categories(classic, tmp_path):
    def frame(cities):
        x = pd.DataFrame({"city": list(cities) * 200}).astype("category")
        return x, np.array([10.0 * "abcd".index(city) for city in x.city])

    def fit(comm, _):
        from spark_collectives.lightgbm import train

        first = train(comm, COMMON, *frame(["bd", "cd"][comm.rank]), 3)
        first.save_model(tmp_path / f"first {comm.rank}")
        x, y = frame(["ab", "acd"][comm.rank])
        more = {"valid_sets": [frame("dc"[comm.rank])], "valid_names": ["later"]}
        starts = (first, tmp_path / f"first {comm.rank}")
        return first, [train(comm, COMMON, x, y, 60, init_model=m, **more) for m in starts]

    first, models = collectives.run(classic.range(2), fit, ranks=2)
    x, y = frame("dcba")
    for model in models:
        assert (model.current_iteration(), model.pandas_categorical) == (63, [list("bcda")])
        np.testing.assert_array_equal(model.predict(x, num_iteration=3), first.predict(x))
        np.testing.assert_allclose(model.predict(x), y, atol=0.1)
        error = np.mean((model.predict(x) - y)[y >= 20] ** 2)
        assert model.best_score["later"]["l2"] == pytest.approx(error, rel=1e-3)


def test_bad_arguments_and_a_failure_while_training(classic, tmp_path):
    def fit(comm, rows):
        from spark_collectives.lightgbm import train

        x = np.random.default_rng(comm.rank).normal(size=(500, 4))
        for params, features, message in [
            ({"machines": "a:1"}, x, "params has 'machines'"),
            ({"tree_learner": "feature"}, x, "tree_learner is 'feature'"),
            ({}, x[:, comm.rank :], "x has 3 columns on rank 1, but 4 on rank 0"),
            ({"linear_trees": True}, x, "linear_tree = True.*ranks=1"),
            ({"mc_method": "advanced"}, x, "monotone_constraints_method = 'advanced'"),
            ({}, x[:0], "No rank has a row"),
        ]:
            with pytest.raises(ValueError, match=message):
                train(comm, params, features, features[:, 0])

        def stop(round):
            if comm.rank == 1 and round.iteration == 3:
                (tmp_path / "raised").touch()
                raise OSError("no more")

        train(comm, COMMON, x, x[:, 0], 10**6, callbacks=[stop])

    with pytest.raises(collectives.CollectiveError, match="(?s)^rank 1 .*OSError: no more$"):
        collectives.run(classic.range(0, 2, 1, 2), fit)
    assert time.time() - (tmp_path / "raised").stat().st_mtime < 5


@pytest.mark.parametrize("width", [6, 1200], ids=["small messages", "large messages"])
def test_one_hosts_shortcut_gives_the_model_of_sockets(classic, width):
    def fit(comm, rows):
        from spark_collectives.lightgbm import train

        x = np.random.default_rng(comm.rank).normal(size=(400, width))
        mapped = []

        def look(_):
            maps = Path("/proc/self/maps").read_text()
            mapped.append(len(set(re.findall(r"memfd:spark-collectives-(\w+)", maps))))

        model = train(comm, {**COMMON, "num_leaves": 4}, x, x[:, 0] + x[:, -1], 3, [look])
        return mapped[0], model.model_to_string()

    df = classic.range(0, 3, 1, 3)
    mailboxes, direct = collectives.run(df, fit)
    assert mailboxes >= 3
    assert collectives.run(df, fit, options={"transport": "tcp"})[1] == direct


def test_a_rank_that_stops_early_fails_the_gang(classic):
    def fit(comm, rows):
        from spark_collectives.lightgbm import train

        x = np.random.default_rng(comm.rank).normal(size=(500, 4))
        train(comm, COMMON, x, x[:, 0], 3 + comm.rank)

    with pytest.raises(collectives.CollectiveError, match="LightGBM has ended on rank 0"):
        collectives.run(classic.range(0, 2, 1, 2), fit)


@pytest.mark.parametrize("kind", ["float32", "float64", "int64", "pandas"])
def test_the_quick_bins_are_lightgbms_own(kind):
    from spark_collectives.lightgbm._bins import Bins

    random = np.random.default_rng(3)
    x = random.normal(size=(3000, 6)) * 50
    x[:, 0] = random.integers(7, size=len(x))
    x[random.random(len(x)) < 0.8, 1] = 0
    x[random.random(len(x)) < 0.8, 2] = 5
    x[:, 3] = 0
    y = np.sin(x / 20).sum(1) + x[:, 0] % 3
    if kind != "int64":
        x[::7, 4], x[::9, 5] = np.nan, 1e-36
    x = pd.DataFrame(x, columns=list("abcdef")) if kind == "pandas" else x.astype(kind)

    def trained_with(reference):
        bins = reference(x, params=COMMON, categorical_feature=[0]).construct()
        data = lightgbm.Dataset(x, y, params=COMMON, reference=bins, categorical_feature=[0])
        return bins.num_data(), lightgbm.train(COMMON, data, 10).model_to_string()

    assert trained_with(partial(Bins, rank=0, ranks=1)) == (1, trained_with(lightgbm.Dataset)[1])
