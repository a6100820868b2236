"""Whole fits of trees, beside MLlib, and beside LightGBM and XGBoost outside Spark.

The arguments name the cases. With MLLIB=0 in the environment, MLlib is left out.
"""

from __future__ import annotations

import os
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jobs
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.ml import classification
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import SparseVector
from pyspark.sql import DataFrame, SparkSession

from spark_collectives import ml

Array = NDArray[Any]
CHUNK = 10_000
TREE = ("DecisionTreeClassifier", {"maxDepth": 8})
FOREST = ("RandomForestClassifier", {"numTrees": 40, "maxDepth": 10})
BOOSTED = ("GBTClassifier", {"maxIter": 30, "maxDepth": 6})


def chunk(number: int, width: int) -> tuple[Array, Array]:
    """Normal features, of which a few decide the label by steps, curves and products."""
    random = np.random.default_rng(number)
    x = random.standard_normal((CHUNK, width))
    score = x[:, :8] @ np.linspace(0.8, 0.1, 8) + x[:, 0] * x[:, 8] + np.sin(2 * x[:, 9])
    return x, (score + random.standard_normal(CHUNK) > 0).astype(np.float64)


def dense(spark: SparkSession, rows: int, width: int) -> DataFrame:
    per_partition = rows // jobs.PARTITIONS

    def draw(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for number in (each for batch in batches for each in batch["id"].to_pylist()):
            x, labels = chunk(number, width)
            ends = np.arange(CHUNK + 1, dtype=np.int32) * width
            both = pa.record_batch(
                {"x": pa.ListArray.from_arrays(ends, x.ravel()), "label": labels}
            )
            yield both.slice(0, per_partition)

    numbers: Any = spark.range(0, max(rows // CHUNK, jobs.PARTITIONS), 1, jobs.PARTITIONS)
    drawn: DataFrame = numbers.mapInArrow(draw, "x array<double>, label double")
    return drawn.select(array_to_vector(drawn.x).alias("features"), "label")


def sparse(spark: SparkSession, rows: int, width: int) -> DataFrame:
    """About 40 counts in a row, more of them in the first columns, as of words."""

    def draw(number: int) -> tuple[SparseVector, float]:
        random = np.random.default_rng(number)
        words, counts = np.unique((width * random.random(40) ** 3).astype(int), return_counts=True)
        score = np.sin(words[words < 500]).sum() + random.standard_normal()
        return SparseVector(width, words, counts), float(score > 0)

    drawn = spark.sparkContext.range(rows, numSlices=jobs.PARTITIONS).map(draw)
    return spark.createDataFrame(drawn, ["features", "label"])


def with_lightgbm(params: dict[str, int], x: Array, labels: Array) -> object:
    import lightgbm

    options: dict[str, Any] = {
        "objective": "binary",
        "num_threads": 2,
        "max_bin": 32,
        "verbose": -1,
    }
    options |= {"max_depth": params["maxDepth"], "num_leaves": 2 ** params["maxDepth"]}
    if "numTrees" in params:
        options |= {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.632}
        options |= {"feature_fraction_bynode": 8 / 50}
    trees = params.get("numTrees") or params["maxIter"]
    return lightgbm.train(options, lightgbm.Dataset(x, labels, params=options), trees)


def with_xgboost(params: dict[str, int], x: Array, labels: Array) -> object:
    import xgboost

    options: dict[str, Any] = {"objective": "binary:logistic", "nthread": 2, "max_bin": 32}
    options |= {"max_depth": params["maxDepth"], "eta": 0.1}
    if "numTrees" in params:
        options |= {"num_parallel_tree": params["numTrees"], "eta": 1, "subsample": 0.632}
        options |= {"colsample_bynode": 8 / 50}
    matrix = xgboost.QuantileDMatrix(x, labels, max_bin=32, nthread=2)
    return xgboost.train(options, matrix, params.get("maxIter", 1))


def accuracy(model: Any, rows: DataFrame) -> float:
    scored = model.transform(rows.limit(5000)).selectExpr("avg(double(prediction = label))")
    return float(scored.first()[0])


def compare(
    work: str,
    rows: DataFrame,
    estimator: tuple[str, dict[str, int]],
    outside: bool = False,
    mllib: bool = True,
) -> None:
    name, params = estimator
    count = (rows if rows.is_cached else rows.cache()).count()
    peers: dict[str, Callable[[], object]] = {}
    if outside:
        chunks = [chunk(number, 50) for number in range(count // CHUNK)]
        x, labels = (np.concatenate(part) for part in zip(*chunks))
        peers["LightGBM"] = partial(with_lightgbm, params, x, labels)
        peers["XGBoost"] = partial(with_xgboost, params, x, labels)
    fit: Callable[[], object] = partial(getattr(ml, name)(seed=1, **params).fit, rows)
    model = [fit(), fit()][-1]
    times = [[jobs.seconds(run) for run in (fit, *peers.values())] for _ in range(jobs.TURNS)]
    ours, *others = (list(side) for side in zip(*times))
    for peer, theirs in zip(peers, others):
        jobs.show(work, ours, peer, theirs)
    if mllib and os.environ.get("MLLIB") != "0":
        stock = getattr(classification, name)(seed=1, **params)
        stock.fit(rows.limit(1000).repartition(2), {stock.maxDepth: 2})
        expected = jobs.beside_mllib(work, ours, partial(stock.fit, rows), rows)
        jobs.require(not expected or accuracy(model, rows) > accuracy(expected, rows) - 0.02)
    elif not peers:
        print(f"| {work} | {statistics.median(ours):.2f} s | | | |", flush=True)


def peak_mib(spark: SparkSession) -> int:
    """The largest resident size that an executor has had."""

    def of_parent_jvm(_: int) -> int:
        import psutil

        jvm = next(each for each in psutil.Process().parents() if each.name() == "java")
        with open(f"/proc/{jvm.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) >> 10

    return max(spark.sparkContext.range(8, numSlices=8).map(of_parent_jvm).collect())


def growth(
    fits: list[tuple[str, dict[str, int]]], rows_wanted: int, executor_mib: int, cached: bool
) -> None:
    """One fit of each kind on new executors, after a small one."""
    with jobs.session(executor_mib) as spark:
        rows = dense(spark, rows_wanted, 50)
        if cached:
            rows.cache().count()
        for name, params in fits:
            estimator = getattr(ml, name)(**params)
            estimator.fit(dense(spark, 100_000, 50))
            seconds = jobs.seconds(partial(estimator.fit, rows))
            work = f"{name}, {rows_wanted:,} x 50, executors of {executor_mib} MiB"
            print(f"| {work} | {seconds:.1f} s | at most {peak_mib(spark)} MiB | | |", flush=True)


def main(cases: list[str]) -> None:
    with jobs.session() as spark:
        if "small" in cases:
            small = dense(spark, 1000, 10)
            for name in (TREE[0], FOREST[0], BOOSTED[0]):
                compare(f"{name}, 1,000 x 10", small, (name, {}))
        tall = dense(spark, 500_000, 50)
        if "tree" in cases:
            compare("one tree of depth 8", tall, TREE)
        if "boosted" in cases:
            compare("30 boosted trees of depth 6", tall, BOOSTED, outside=True)
        if "long" in cases:
            many = (BOOSTED[0], BOOSTED[1] | {"maxIter": 200})
            compare("200 boosted trees", tall, many, outside=True, mllib=False)
        if "forest" in cases:
            compare("a forest of 40, depth 10", tall, FOREST, outside=True)
        if "sparse" in cases:
            compare("a forest of 20, sparse", sparse(spark, 200_000, 20_000), (FOREST[0], {}))
    if "growth" in cases:
        growth([BOOSTED, FOREST], 500_000, 4096, cached=True)
        growth([BOOSTED, FOREST], 5_000_000, 4096, cached=True)
    if "spill" in cases:
        few = [(BOOSTED[0], BOOSTED[1] | {"maxIter": 3}), (FOREST[0], FOREST[1] | {"numTrees": 3})]
        growth(few, 12_500_000, 1024, cached=False)


if __name__ == "__main__":
    main(
        sys.argv[1:] or ["small", "tree", "boosted", "long", "forest", "sparse", "growth", "spill"]
    )
