"""The DataFrame operators beside NumPy in mapInArrow. The arguments name the cases."""

from __future__ import annotations

import random
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jobs
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.ml.linalg import SparseVector
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import udf

from spark_collectives import mc2

Array = NDArray[Any]
PEER = "NumPy in `mapInArrow`"


def random_weights(count: int, width: int) -> Array:
    normal = np.random.default_rng(0).standard_normal((count, width, width), np.float32)
    return normal / np.float32(width**0.5)


def by_group(batch: pa.RecordBatch, x: Array, weights: Array) -> Array:
    groups = batch["group"].to_numpy()
    order = np.argsort(groups, kind="stable")
    y = np.empty_like(x)
    for matrix, members in zip(weights, np.split(order, np.cumsum(np.bincount(groups)))):
        y[members] = x[members] @ matrix
    return y


def two_layers(batch: pa.RecordBatch, x: Array, weights: Array) -> Array:
    hidden = x @ weights[0]
    y: Array = np.maximum(hidden, 0, out=hidden) @ weights[1]
    return y


def with_numpy(
    rows: DataFrame, weights: Array, function: Callable[[pa.RecordBatch, Array, Array], Array]
) -> DataFrame:
    shared = rows.sparkSession.sparkContext.broadcast(weights)

    def apply(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            x = batch["x"].flatten().to_numpy().reshape(len(batch), -1)
            y = function(batch, x, shared.value).ravel()
            yield pa.record_batch(
                {"id": batch["id"], "y": pa.ListArray.from_arrays(batch["x"].offsets, y)}
            )

    untyped: Any = rows
    result: DataFrame = untyped.mapInArrow(apply, "id long, y array<float>")
    return result


def scoring(
    call: Callable[[Array], DataFrame], weights: Array, count: int, expect: Callable[[Array], Array]
) -> jobs.Contender:
    """Times a first job, which ships the weights, and a second query on the same result."""

    def run() -> dict[str, float]:
        # Each turn has new weights, or the executors would find them in their cache.
        fresh = weights * np.float32(1 + random.random())
        expected = expect(fresh)
        started = time.perf_counter()
        result = call(fresh)
        jobs.check(jobs.sampled(result, "y", count), expected)
        first = time.perf_counter() - started
        again = jobs.seconds(lambda: jobs.check(jobs.sampled(result, "y", count), expected))
        return {"first job": first, "next job": again}

    return run


def grouped(spark: SparkSession, groups: int, width: int, count: int, layouts: list[str]) -> None:
    weights = random_weights(groups, width)
    rows = jobs.random_rows(spark, count, width).selectExpr(
        "*", f"smallint(pmod(hash(id), {groups})) AS group"
    )
    sample = jobs.sampled(rows.selectExpr("id", "concat(array(group), x) AS v"), "v", count)

    def expect(given: Array) -> Array:
        return np.array([row[1:] @ given[int(row[0])] for row in sample])

    work = f"{groups} groups of {width:,} x {width:,}, {count:,} rows"
    jobs.compare(
        {
            f"{work}, `{layout.upper()}`": scoring(
                partial(mc2.grouped_matmul, rows, layout=layout), weights, count, expect
            )
            for layout in layouts
        },
        PEER,
        scoring(lambda given: with_numpy(rows, given, by_group), weights, count, expect),
    )


def layers(spark: SparkSession, width: int = 512, count: int = 200_000) -> None:
    weights = random_weights(2, width)
    rows = jobs.random_rows(spark, count, width)
    sample = jobs.sampled(rows, "x", count)

    def expect(given: Array) -> Array:
        return np.array(np.maximum(sample @ given[0], 0) @ given[1])

    def ours(given: Array) -> DataFrame:
        hidden = mc2.grouped_matmul(rows, given[:1], output_col="h", activation="relu")
        return mc2.grouped_matmul(hidden, given[1:], input_col="h")

    work = f"two layers of {width} x {width}, {count:,} rows"
    jobs.compare(
        {work: scoring(ours, weights, count, expect)},
        PEER,
        scoring(lambda given: with_numpy(rows, given, two_layers), weights, count, expect),
    )


def sparse(spark: SparkSession, width: int = 1 << 20, count: int = 1000) -> None:
    weights = np.random.default_rng(0).standard_normal((1, width, 4), np.float32)
    listed = np.sort([random.sample(range(width), 40) for _ in range(count)])
    vectors = [(i, SparseVector(width, at, np.ones(40))) for i, at in enumerate(listed)]
    rows = spark.createDataFrame(vectors, ["id", "x"]).repartition(jobs.PARTITIONS).cache()

    def expect(given: Array) -> Array:
        return np.array(given[0][listed[:: count // 50 + 1]].sum(axis=1))

    def row_wise(given: Array) -> DataFrame:
        shared = spark.sparkContext.broadcast(given[0])
        score = udf(lambda x: (x.values @ shared.value[x.indices]).tolist(), "array<float>")
        return rows.withColumn("y", score("x"))

    work = f"{count:,} sparse rows of width {width:,}"
    jobs.compare(
        {work: scoring(partial(mc2.grouped_matmul, rows), weights, count, expect)},
        "a row-wise UDF",
        scoring(row_wise, weights, count, expect),
    )


def gramian(spark: SparkSession, width: int = 4096, count: int = 20_000) -> None:
    """Times a Gramian. Both sides end with the matrix on the driver."""
    rows = jobs.random_rows(spark, count, width, "float64")
    probe = np.random.default_rng(0).standard_normal(width)

    def times_probe(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            block = batch["x"].flatten().to_numpy().reshape(-1, width)
            yield pa.record_batch({"part": [block.T @ (block @ probe)]})

    source: Any = rows
    expected = np.sum(source.mapInArrow(times_probe, "part array<double>").collect(), axis=(0, 1))

    def partial_sum(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        total = np.zeros((width, width))
        for batch in batches:
            block = batch["x"].flatten().to_numpy().reshape(-1, width)
            total += block.T @ block
        yield pa.record_batch({"total": pa.array([total.tobytes()])})

    def peer() -> Array:
        # One partial sum for each executor, and as bytes, which Spark moves fastest.
        untyped: Any = rows.select("x").coalesce(2)
        parts = untyped.mapInArrow(partial_sum, "total binary").toArrow()["total"]
        first, second = (np.frombuffer(part.as_buffer()) for part in parts)
        return (first + second).reshape(width, width)

    def ours() -> Array:
        values = mc2.gramian(rows, "x").toArrow()["values"]
        matrix: Array = values.combine_chunks().flatten().to_numpy().reshape(width, width)
        return matrix

    def timed(job: Callable[[], Array]) -> jobs.Contender:
        return lambda: {"": jobs.seconds(lambda: jobs.check(job() @ probe, expected))}

    def multiply(_: object) -> list[float]:
        block = np.ones((count // 2, width))
        started = time.perf_counter()
        np.matmul(block.T, block)
        return [time.perf_counter() - started]

    result = jobs.random_rows(spark, width, width, "float64").select("x")

    def floor() -> dict[str, float]:
        """Times what no design can avoid. Each part keeps both cores busy, so they add up."""
        scan = jobs.seconds(lambda: rows.selectExpr("count(x[0])").collect())
        product = max(spark.sparkContext.parallelize([], 2).mapPartitions(multiply).collect())
        return {"": scan + product + jobs.seconds(result.toArrow)}

    jobs.compare(
        {
            f"`gramian`, float64, {count:,} x {width:,}": timed(ours),
            "only Spark's scan, a bare `syrk`, and collecting as many values": floor,
        },
        "`x.T @ x` in `mapInArrow`, summed on the driver",
        timed(peer),
    )


CASES: dict[str, Callable[[SparkSession], None]] = {
    "narrow": lambda spark: grouped(spark, 64, 128, 1_000_000, ["auto"]),
    "wide": lambda spark: grouped(spark, 8, 2048, 50_000, ["auto", "by_group"]),
    "layers": layers,
    "sparse": sparse,
    "gramian": gramian,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        # Fresh heaps: Spark keeps old broadcasts until its driver collects garbage.
        with jobs.session() as session:
            CASES[name](session)
