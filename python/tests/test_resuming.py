"""Loops that go on from a checkpoint after their worker is killed, beside undisturbed ones."""

import os
import random
import signal
import threading
import time

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import spark_collectives as collectives

SEED = int(os.environ.get("CHAOS_SEED") or 1)
KILLS = max(5, int(os.environ.get("CHAOS_FAULTS", "10")) // 5)
ALWAYS = {"internal.alwaysCheckpoint": True}


def test_workers_die_at_random_steps_and_inside_checkpoints(classic, tmp_path):
    draw = random.Random(SEED)
    # More deaths than the retry limit. A death with a delay strikes while the state is sent.
    deaths = {
        step: (draw.randrange(2), draw.choice([None, draw.uniform(0, 0.03)]))
        for step in range(2, 3 * KILLS, 3)
    }
    steps = 3 * KILLS + 2

    def train(comm, rows):
        state = comm.restore() or {"step": 0, "weights": np.zeros(1_000_000)}
        weights = state["weights"]
        for step in range(state["step"], steps):
            weights += comm.all_reduce(np.full(1_000_000, step * (comm.rank + 1.0)))
            with open(tmp_path / f"steps-{comm.rank}", "a") as log:
                print(step, file=log)
            rank, delay = deaths.get(step, (-1, None))
            if rank == comm.rank and not (tmp_path / f"died-{step}").exists():
                (tmp_path / f"died-{step}").touch()
                threading.Timer(delay or 0, os.kill, [os.getpid(), signal.SIGKILL]).start()
                time.sleep(60 if delay is None else 0)
            comm.checkpoint({"step": step + 1, "weights": weights})
        return weights.min(), weights.max()

    assert collectives.run(classic.range(2), train, ranks=2) == (3 * sum(range(steps)),) * 2
    assert len(list(tmp_path.glob("died-*"))) == KILLS
    assert len((tmp_path / "steps-0").read_text().split()) <= steps + KILLS


def test_a_refused_checkpoint_leaves_the_last_one(spark):
    def train(comm, rows):
        seen = [comm.restore()]
        comm.checkpoint(lambda: "kept")
        for refused in (lambda: comm.checkpoint(bytes(6 << 20)), comm.split(0).restore):
            try:
                refused()
            except ValueError as error:
                seen.append(str(error))
        return comm.all_gather_objects([*seen, comm.restore()()])

    ranks = collectives.run(spark.range(2), train, ranks=2, options={"maxCheckpointSize": "5m"})
    first, too_large, on_a_split, last = ranks[0]
    assert (first, last) == (None, "kept")
    assert "5,242,880 bytes" in too_large and "maxCheckpointSize" in too_large
    assert "from a split" in on_a_split
    assert ranks[1] == ranks[0]


def inputs(form, rank):
    """A rank's features, labels, params and other arguments."""
    rng = np.random.default_rng(rank)
    x = rng.normal(size=(0 if form == "an empty rank" and rank == 0 else 600, 4))
    y = 5 + 2 * x[:, 0] + np.sin(3 * x[:, 1])
    params = {"verbose": -1, "num_threads": 1, "num_leaves": 7, "deterministic": True}
    if form == "sparse classes with scores":
        classes = {**params, "objective": "multiclass", "num_class": 3, "n_estimators": 9}
        scores = {"init_score": rng.normal(size=(len(y), 3))}
        return scipy.sparse.csr_matrix(x), np.digitize(y, [4, 6]), classes, scores
    if form == "categories":
        kinds = pd.Categorical(np.where(x[:, 0] > 0, "high", "low"))
        return pd.DataFrame({"kind": kinds, "b": x[:, 1]}), y, params, {}
    return x, y, params, {}


@pytest.mark.parametrize(
    ("form", "ranks"), [("categories", 2), ("sparse classes with scores", 2), ("an empty rank", 2)]
)
def test_lightgbm_goes_on_with_its_schedule_and_keeps_finished_models(
    classic, tmp_path, capsys, form, ranks
):
    data = [inputs(form, rank) for rank in range(ranks)]

    def train(comm, rows):
        from spark_collectives.lightgbm import train

        def note_and_die(env):
            if comm.rank == 1:
                with open(tmp_path / "rounds", "a") as log:
                    print(env.iteration, file=log)
                if len((tmp_path / "rounds").read_text().split()) == 18 + 9 + 5:
                    os.kill(os.getpid(), signal.SIGKILL)

        x, y, params, dataset = data[comm.rank]
        models = []
        for rate in (0.1, 0.3):
            schedule = lightgbm.reset_parameter(learning_rate=[rate / (1 + i) for i in range(9)])
            models.append(train(comm, params, x, y, 9, [schedule, note_and_die], **dataset))
        return models

    calm, resumed = (
        collectives.run(classic.range(2), train, ranks=ranks, options=ALWAYS) for _ in range(2)
    )
    rounds = [int(each) for each in (tmp_path / "rounds").read_text().split()]
    assert rounds[18:] == [*range(9), *range(5), *range(4, 9)]
    assert "LightGBM resumes after round 4." in capsys.readouterr().out
    for one, other in zip(calm, resumed):
        assert other.current_iteration() == 9
        np.testing.assert_allclose(other.predict(data[1][0]), one.predict(data[1][0]), atol=1e-6)


def test_lightgbm_starts_again_on_other_rows(classic, tmp_path, capsys):
    def train(comm, rows):
        from spark_collectives.lightgbm import train

        def die(env):
            if env.iteration == 3 and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)

        x = np.random.default_rng().normal(size=(200, 2))
        return train(comm, {"verbose": -1}, x, np.arange(200), 6, [die]).current_iteration()

    assert collectives.run(classic.range(1), train, ranks=1, options=ALWAYS) == 6
    assert "so LightGBM starts again" in capsys.readouterr().out


def test_lightgbm_remembers_its_best_round_and_its_first_model(classic, tmp_path):
    def train(comm, rows):
        from spark_collectives.lightgbm import train

        def die(env):
            if comm.rank == 1 and env.iteration == last and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)

        random = np.random.default_rng(comm.rank)
        x, held_out = random.normal(size=(2, 300, 3))
        y, truth = (each[:, 0] + random.normal(size=300) for each in (x, held_out))
        params, history = {"verbose": -1, "learning_rate": 0.3, "early_stopping_round": 5}, {}
        first = train(comm, {"verbose": -1}, x, y, 2)
        callbacks = [die, lightgbm.record_evaluation(history)]
        more = {"valid_sets": [(held_out, truth)], "init_model": first}
        model = train(comm, params, x, y, 100, callbacks, **more)
        return model.best_iteration, model.current_iteration(), history["valid_0"]["l2"]

    last = -1
    best, trees, history = collectives.run(classic.range(2), train, ranks=2, options=ALWAYS)
    assert best == trees == 2 + np.argmin(history) + 1 == 2 + len(history) - 5
    last = best + 2
    resumed = collectives.run(classic.range(2), train, ranks=2, options=ALWAYS)
    assert (tmp_path / "died").exists()
    assert resumed == (best, trees, pytest.approx(history))
