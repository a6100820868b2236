"""Rows into and out of a Python gang."""

import datetime
import decimal
import os
import threading
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyspark.ml.linalg import Vectors

import spark_collectives as collectives


def test_a_loop_matches_one_machine(spark):
    def descend(x, y, total):
        weights = np.zeros(x.shape[1])
        for _ in range(20):
            weights -= 1e-3 * total(x.T @ (x @ weights - y))
        return weights

    def train(comm, rows):
        assert sum(batch.num_rows for batch in rows) == sum(map(len, rows)) == len(rows)
        weights = descend(rows.to_numpy("x"), rows.to_numpy("y"), comm.all_reduce)
        return weights, comm.sum(len(rows)), comm.size

    df = spark.range(0, 1000, 1, 3).selectExpr("array(1d, sin(id), cos(id)) AS x", "id % 7 AS y")
    weights, count, size = collectives.run(df.repartition(7), train, ranks=4)
    ids = np.arange(1000)
    x = np.stack([np.ones(1000), np.sin(ids), np.cos(ids)], 1)
    np.testing.assert_allclose(weights, descend(x, ids % 7, lambda same: same), atol=1e-12)
    assert (count, size) == (1000, 4)


def test_columns_as_matrices(classic):
    def read(comm, rows):
        dense = {name: rows.to_numpy(name) for name in ["id", "a.b", "VECTOR", "price"]}
        sparse = {name: rows.to_scipy(name).toarray() for name in ["a.b", "vector"]}
        return comm.gather_objects((dense, sparse, rows.to_numpy("vector", np.float32).dtype))

    matrix = np.random.default_rng(1).integers(0, 3, (25, 4)).astype(float)
    vectors = [
        Vectors.dense(row) if i % 3 == 0 and i < 20 else Vectors.sparse(4, dict(enumerate(row)))
        for i, row in enumerate(matrix)
    ]
    vectors[4], matrix[4] = Vectors.sparse(4, {2: 5.0}), [0, 0, 5, 0]
    data = [(i, matrix[i].tolist(), vectors[i], decimal.Decimal(i) / 4) for i in range(25)]
    parts = classic.sparkContext.parallelize([[], data], 2).flatMap(lambda part: part)
    df = parts.toDF(["id", "a.b", "vector", "price"], sampleRatio=1.0)
    classic.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 7)
    try:
        empty, full = collectives.run(df, read)
    finally:
        classic.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")
    expected = {"id": np.arange(25), "a.b": matrix, "vector": matrix, "price": np.arange(25) / 4}
    for (dense, sparse, narrow), rows in [(empty, 0), (full, 25)]:
        for name, found in [*dense.items(), *sparse.items()]:
            assert_array_equal(found, expected[name.lower()][:rows], strict=True)
        assert narrow == np.float32


def test_bad_columns_are_named(classic):
    def read(comm, rows):
        for column, message in [
            ("hole", "In row 2 of this rank, column 'hole' is null"),
            ("inner", "In row 3 of this rank, column 'inner' holds a null element"),
            ("ragged", "In row 1 of this rank, column 'ragged' holds a vector of length 2"),
            ("word", "Column 'word' has the type string"),
            ("other", r"column is 'other'; expected exactly one of the columns \['hole'"),
        ]:
            with pytest.raises((TypeError, ValueError), match=message):
                rows.to_numpy(column)
        return rows.to_arrow().column("word").to_pylist()

    df = classic.range(0, 4, 1, 1).selectExpr(
        "nullif(id, 2) AS hole",
        "array(1, nullif(id, 3)) AS inner",
        "sequence(0, id) AS ragged",
        "string(id) AS word",
    )
    assert collectives.run(df, read) == list("0123")


def test_rows_beyond_the_memory_limit_and_a_large_result(classic):
    def read(comm, rows):
        mapped = "(deleted)" in "".join(
            line for line in open("/proc/self/maps") if " r--s " in line
        )
        return mapped, rows.to_numpy("id"), rows.to_numpy("wide", np.int32)[:, -1]

    df = classic.range(0, 200_000, 1, 1).selectExpr("id", "array_repeat(id, 200) AS wide")
    mapped, ids, last = collectives.run(df, read)
    assert mapped
    assert_array_equal(ids, np.arange(200_000))
    assert_array_equal(last, ids)


def test_map_in_arrow_is_a_lazy_frame(spark, tmp_path):
    mark = tmp_path / "ran"

    def number(comm, batches):
        mark.touch()
        ids = [value for batch in batches for value in batch["id"].to_pylist()]
        first = comm.scan(np.array([len(ids)]))[0] - len(ids)
        yield pa.record_batch({"position": first + np.arange(len(ids)), "id": ids})

    df = spark.range(0, 100, 1, 3).where("id % 3 = 0 AND id > 40")
    numbered = collectives.map_in_arrow(df, number, "id long, position int")
    assert numbered.columns == ["id", "position"]
    assert not mark.exists()
    expected = [(value, i) for i, value in enumerate(range(42, 100, 3))]
    assert numbered.collect() == expected
    assert numbered.where("position > 17").first() == expected[18]
    assert collectives.run(numbered, lambda comm, rows: comm.sum(len(rows)), ranks=2) == 20


def test_map_in_pandas_has_sparks_types(spark):
    def centre(comm, frames):
        frame = pd.concat(list(frames))
        yield frame.assign(x=frame.x - comm.sum(frame.x.sum()) / comm.sum(len(frame)))

    df = spark.range(0, 6, 1, 2).selectExpr(
        "double(id) AS x",
        "nullif(id, 1) AS n",
        "timestamp '2020-02-03 04:05:06' AS t",
        "date '2020-02-03' AS d",
        "struct(id, array('a') AS words) AS s",
        "map('k', id) AS m",
    )
    found = collectives.map_in_pandas(df, centre, df.schema).collect()
    moment = datetime.datetime(2020, 2, 3, 4, 5, 6)
    assert found == [
        (i - 2.5, None if i == 1 else i, moment, moment.date(), (i, ["a"]), {"k": i})
        for i in range(6)
    ]


def test_log_lines_arrive_while_the_gang_runs(spark, tmp_path, monkeypatch):
    seen = tmp_path / "seen"
    printed = []

    def show(*lines, **unused):
        printed.extend(lines)
        seen.touch()

    def talk(comm, rows):
        comm.log("first\nsecond")
        deadline = time.monotonic() + 20
        while not seen.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        for step in range(2500):
            comm.log(step)
        return seen.exists()

    monkeypatch.setattr(collectives._log, "print", show, raising=False)
    assert collectives.run(spark.range(0, 2, 1, 2), talk)
    for rank in range(2):
        own = [line.split("] ")[1] for line in printed if line.startswith(f"[rank {rank}] ")]
        assert own == ["first", "second", *map(str, range(2500))]


def test_a_classic_log_leaves_no_query(classic):
    def queries():
        classic._jsc.sc().listenerBus().waitUntilEmpty()
        return classic._jsparkSession.sharedState().statusStore().executionsCount()

    def talk(comm, rows):
        for step in range(5):
            comm.log(step)
            time.sleep(0.2)

    before = queries()
    collectives.run(classic.range(0, 1, 1, 1), talk)
    assert queries() == before + 1


def test_the_packages_classes_come_back_as_themselves(spark):
    def make(comm, rows):
        from spark_collectives import CollectiveError

        return CollectiveError("short", "long"), collectives.__file__

    error, source = collectives.run(spark.range(0, 1, 1, 1), make)
    assert type(error) is collectives.CollectiveError
    assert (str(error), error.java_trace) == ("short", "long")
    assert ".zip/spark_collectives/" in source


def test_a_reused_worker_is_clean(classic):
    def state(comm, rows):
        import gc
        import sys

        earlier = vars(sys).pop("earlier_comm", None)
        if earlier:
            with pytest.raises(collectives.CollectiveError, match="The gang has ended"):
                earlier.barrier()
        reused, earlier, sys.earlier_comm = earlier is not None, None, comm
        gc.collect()
        mapped = open("/proc/self/maps").read().count("spark-collectives-")
        counts = (mapped, len(os.listdir("/proc/self/fd")), threading.active_count())
        comm.all_reduce(np.ones(1 << 20) + comm.allocate(1 << 20))
        return comm.gather_objects((os.getpid(), reused, counts))

    first = {}
    df = classic.range(0, 4, 1, 4)
    runs = [each for _ in range(4) for each in collectives.run(df, state)]
    for pid, _, counts in runs:
        assert counts[0] == 0
        assert first.setdefault(pid, counts) == counts
    assert any(reused for _, reused, _ in runs)


def test_bad_arguments(spark):
    df, lock = spark.range(4), threading.Lock()
    with pytest.raises(TypeError, match="df is a list"):
        collectives.run([], print)
    with pytest.raises(TypeError, match="f is a str"):
        collectives.run(df, "train")
    with pytest.raises(TypeError, match="f cannot be sent to the executors"):
        collectives.run(df, lambda comm, rows: lock)
    with pytest.raises(
        collectives.CollectiveError, match="at most 4 slots. Ask for fewer with ranks="
    ):
        collectives.run(df, print, ranks=5)
    with pytest.raises(TypeError, match="schema is 3"):
        collectives.map_in_arrow(df, print, 3)


@pytest.mark.parametrize("by", ["query", ["query", "half"], None])
def test_rows_of_a_key_stay_together(spark, by):
    df = spark.range(0, 3000, 1, 5).selectExpr("id", "id % 50 AS query", "id % 2 AS half")
    if by is None:
        df = df.repartition(7, "query").sortWithinPartitions("query", "id")

    def ids(comm, rows):
        return comm.gather_objects(rows.to_numpy("id"))

    def ranks(comm, frames):
        for frame in frames:
            yield frame.assign(rank=comm.rank)[["query", "rank"]]

    shares = collectives.run(df, ids, ranks=3, by=by)
    assert all(len(share) % 60 == 0 and len(share) for share in shares)
    runs = sorted(np.concatenate(shares).reshape(50, 60).tolist())
    assert runs == np.arange(3000).reshape(60, 50).T.tolist()
    placed = collectives.map_in_pandas(df, ranks, "query long, rank int", ranks=2, by=by)
    assert placed.distinct().count() == 50
    with pytest.raises(ValueError, match="by is 'qeury'"):
        collectives.run(df, ids, by="qeury")
