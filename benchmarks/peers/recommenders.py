"""ALS and recommend beside MLlib, and searches with conditions beside NumPy and Faiss.

The arguments name the cases.
"""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import jobs
import numpy as np
import pyarrow as pa
from pyspark.ml.recommendation import ALS
from pyspark.sql import DataFrame, SparkSession

from spark_collectives import mc2, ml

EXPLICIT: dict[str, Any] = {"rank": 10, "maxIter": 10}
IMPLICIT: dict[str, Any] = {"rank": 64, "maxIter": 5, "implicitPrefs": True}
# A block for each executor is MLlib's fastest.
BLOCKS: dict[str, Any] = {"numUserBlocks": 2, "numItemBlocks": 2, "seed": 1}
K = 10


def ratings(spark: SparkSession, scale: int = 1) -> DataFrame:
    """3M ratings of 60,000 users and 20,000 items, both skewed. Everyone has rated item 0."""
    users = 60_000 * scale
    rows = spark.range(0, 50 * users, 1, jobs.PARTITIONS).selectExpr(
        f"int(if(id % 50 = 0, id / 50, {users} * pow(rand(1), 1.5))) AS user",
        f"int(if(id % 50 = 0, 0, {users // 3} * pow(rand(2), 2.5))) AS item",
        "float(1 + floor(5 * rand(3))) AS rating",
    )
    rows.cache().count()
    return rows


def turns(work: Callable[[], object], warm_ups: int = 1) -> list[float]:
    return [jobs.seconds(work) for _ in range(warm_ups + jobs.TURNS)][warm_ups:]


def first_factors(model: Any) -> Any:
    return np.array(
        [row.features for row in model.userFactors.where("id < 50").sort("id").collect()]
    )


def fit(work: str, rows: DataFrame, params: dict[str, Any]) -> Any:
    models: list[Any] = []
    ours = turns(lambda: models.append(ml.ALS(**params, **BLOCKS).fit(rows)), warm_ups=2)
    stock = ALS(**params, **BLOCKS)
    stock.fit(rows, {stock.maxIter: 1, stock.rank: 10})
    expected = jobs.beside_mllib(work, ours, partial(stock.fit, rows), rows)
    jobs.check(first_factors(models[-1]), first_factors(expected), within=1e-2)
    return models[-1]


def recommend(model: Any, rows: DataFrame) -> None:
    def job(make: Callable[[], DataFrame]) -> None:
        jobs.require(make().selectExpr("sum(size(recommendations))").collect()[0][0] == 60_000 * K)

    ours = turns(partial(job, partial(mc2.recommend, model, K, exclude=rows)), warm_ups=2)
    stock = partial(job, partial(model.recommendForAllUsers, K))
    jobs.beside_mllib("recommend, with exclusions", ours, stock, rows)


def keyed(spark: SparkSession, keys: int) -> None:
    def search(queries: pa.Table, items: pa.Table) -> pa.Table:
        if not (len(queries) and len(items)):
            return pa.schema({"id": pa.int64(), "item": pa.int64()}).empty_table()
        q, v = (
            column.combine_chunks().flatten().to_numpy().reshape(len(column), -1)
            for column in (queries["q"], items["v"])
        )
        halves, k, found = np.einsum("ij,ij->i", v, v) / 2, min(K, len(v)), []
        for first in range(0, len(q), 256):
            distances = halves - q[first : first + 256] @ v.T
            best = np.argpartition(distances, k - 1, axis=1)[:, :k]
            order = np.argsort(np.take_along_axis(distances, best, axis=1), axis=1)
            found.append(np.take_along_axis(best, order, axis=1))
        ids = items["item"].to_numpy()[np.concatenate(found).ravel()]
        return pa.table({"id": np.repeat(queries["id"].to_numpy(), k), "item": ids})

    rows = jobs.random_rows(spark, 300_000, 64)
    key = f"pmod(hash(id), {keys}) AS key"
    queries = rows.where("id % 3 = 0").selectExpr("id", key, "x AS q")
    items = rows.where("id % 3 > 0").selectExpr("id AS item", key, "x AS v")
    sums = []

    def contender(make: Callable[[], DataFrame]) -> jobs.Contender:
        def job() -> None:
            sums.append(make().selectExpr("sum(item)", "count(id)").collect()[0])
            # The peer ranks in float32, and so may break near ties otherwise.
            jobs.check(np.array(sums[-1]) / np.array(sums[0]), np.ones(2), within=1e-5)

        return lambda: {"": jobs.seconds(job)}

    groups: Any = queries.groupBy("key").cogroup(items.groupBy("key"))
    jobs.compare(
        {f"nearest on {keys:,} keys": contender(partial(mc2.nearest, queries, items, on="key"))},
        "NumPy in a cogroup",
        contender(partial(groups.applyInArrow, search, "id long, item long")),
        warm_ups=2,
    )
    rows.unpersist()


def pairs(spark: SparkSession) -> None:
    import faiss

    rows = jobs.random_rows(spark, 100_000, 128)
    x = rows.toArrow()["x"].combine_chunks().flatten().to_numpy().reshape(-1, 128).copy()
    threshold, counts = 0.36, []

    def ours() -> None:
        counts.append(mc2.similar_pairs(rows, "x", metric="cosine", threshold=threshold).count())

    def peer() -> None:
        faiss.normalize_L2(x)
        index = faiss.IndexFlatIP(128)
        index.add(x)
        found = (len(index.range_search(x, threshold)[2]) - len(x)) / 2
        jobs.require(abs(found - counts[-1]) < 10 < found)

    jobs.compare(
        {"similar_pairs": lambda: {"": jobs.seconds(ours)}},
        "Faiss's range search",
        lambda: {"": jobs.seconds(peer)},
    )


def main(cases: list[str]) -> None:
    with jobs.session() as spark:
        rows = ratings(spark)
        if "explicit" in cases:
            fit("ALS, rank 10", rows, EXPLICIT)
        if "implicit" in cases:
            recommend(fit("implicit ALS, rank 64", rows, IMPLICIT), rows)
        if "growth" in cases:
            for scale, given in ((1, rows), (10, ratings(spark, 10))):
                seconds = statistics.median(turns(partial(ml.ALS(**EXPLICIT).fit, given)))
                print(f"| ALS, rank 10, {3 * scale}M ratings | {seconds:.1f} s | | | |", flush=True)
        spark.catalog.clearCache()
        if "keys" in cases:
            keyed(spark, 10)
            keyed(spark, 10_000)
        if "pairs" in cases:
            pairs(spark)
    if "native" in cases:
        library = f"{sys.prefix}/lib/libopenblas.so.0"
        paths = (
            f"-Ddev.ludovic.netlib.{part}.nativeLibPath={library}" for part in ("blas", "lapack")
        )
        with jobs.session(java_options=" ".join(paths)) as spark:
            fit("implicit ALS, rank 64; MLlib on OpenBLAS", ratings(spark), IMPLICIT)


if __name__ == "__main__":
    main(sys.argv[1:] or ["explicit", "implicit", "growth", "keys", "pairs", "native"])
