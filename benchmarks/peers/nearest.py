"""mc2.nearest beside Faiss on broadcast items in mapInArrow. The arguments name the cases."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jobs
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame, SparkSession

from spark_collectives import mc2

Array = NDArray[Any]
K = 10
# The metric, and the numbers of queries, items and columns.
CASES = {
    "l2-64": ("l2", 30_000, 100_000, 64),
    "cosine-64": ("cosine", 30_000, 100_000, 64),
    "dot-64": ("dot", 30_000, 100_000, 64),
    "l2-200": ("l2", 20_000, 100_000, 200),
    "cosine-200": ("cosine", 20_000, 100_000, 200),
    "dot-200": ("dot", 20_000, 100_000, 200),
    "l2-768": ("l2", 10_000, 100_000, 768),
    "cosine-768": ("cosine", 10_000, 100_000, 768),
    "dot-768": ("dot", 10_000, 100_000, 768),
}


def matrix(column: Any) -> Array:
    values: Array = column.flatten().to_numpy().reshape(len(column), -1)
    return values


def prepared(metric: str, vectors: Array) -> Array:
    """The cosine is the dot product of unit vectors."""
    if metric == "cosine":
        return np.asarray(vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None])
    return vectors


def with_faiss(metric: str, queries: DataFrame, items: DataFrame) -> DataFrame:
    table = items.toArrow()
    vectors = prepared(metric, np.concatenate([matrix(chunk) for chunk in table["v"].chunks]))
    shared = queries.sparkSession.sparkContext.broadcast((table["item"].to_numpy(), vectors))

    def search(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        import faiss

        ids, values = shared.value
        kind = faiss.METRIC_L2 if metric == "l2" else faiss.METRIC_INNER_PRODUCT
        for batch in batches:
            scores, places = faiss.knn(prepared(metric, matrix(batch["q"])), values, K, kind)
            scores = scores.ravel().astype(np.float64)
            yield pa.record_batch(
                {
                    "id": np.repeat(batch["id"].to_numpy(), K),
                    "item": ids[places.ravel()],
                    "score": np.sqrt(scores) if metric == "l2" else scores,
                }
            )

    untyped: Any = queries
    result: DataFrame = untyped.mapInArrow(search, "id long, item long, score double")
    return result


def compare(
    spark: SparkSession, metric: str, query_count: int, item_count: int, width: int
) -> None:
    rows = jobs.random_rows(spark, item_count + query_count, width)
    items = rows.selectExpr("id AS item", "x AS v").where(f"item < {item_count}")
    queries = rows.selectExpr(f"id - {item_count} AS id", "x AS q").where("id >= 0")
    items, queries = (each.repartition(jobs.PARTITIONS).cache() for each in (items, queries))
    step = query_count // 20 + 1
    probes = matrix(queries.where(f"id % {step} = 0").sort("id").toArrow()["q"].combine_chunks())
    table = items.toArrow().sort_by("item")
    vectors = prepared(metric, matrix(table["v"].combine_chunks()).astype(np.float64))
    products = probes.astype(np.float64) @ vectors.T
    expected = np.argsort((vectors**2).sum(axis=1) * (metric == "l2") - 2 * products)[:, :K]
    rows.unpersist(blocking=True)
    spare = (item for item in itertools.count() if item not in expected)

    def contender(search: Callable[[DataFrame, DataFrame], DataFrame]) -> jobs.Contender:
        def job() -> None:
            # Each turn drops another item, or the executors would find all in their cache.
            result = search(queries, items.where(f"item != {next(spare)}"))
            some = f"if(id % {step} = 0, struct(id, score, item), null)"
            seen, found = result.selectExpr("count(score)", f"collect_list({some})").collect()[0]
            jobs.require(seen == K * query_count)
            found.sort(key=lambda row: (row.id, row.score if metric == "l2" else -row.score))
            jobs.require([row.item for row in found] == expected.ravel().tolist())

        return lambda: {"": jobs.seconds(job)}

    work = f"{metric}, {query_count:,} queries, {item_count:,} items, {width} wide"
    nearest = partial(mc2.nearest, k=K, metric=metric)
    ours = {work: contender(nearest)}
    if metric == "l2":
        ours[f"{work}, ring"] = contender(partial(nearest, ranks=2))
    jobs.compare(ours, "Faiss in `mapInArrow`", contender(partial(with_faiss, metric)))


if __name__ == "__main__":
    with jobs.session() as session:
        for name in sys.argv[1:] or CASES:
            compare(session, *CASES[name])
            session.catalog.clearCache()
