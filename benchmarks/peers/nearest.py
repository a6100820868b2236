"""mc2.nearest beside a broadcast Faiss flat index in mapInArrow. The arguments name the cases."""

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
CASES = {"narrow": (50_000, 200_000, 128), "wide": (10_000, 100_000, 768)}


def matrix(column: Any) -> Array:
    values: Array = column.flatten().to_numpy().reshape(len(column), -1)
    return values


def with_faiss(queries: DataFrame, items: DataFrame) -> DataFrame:
    table = items.toArrow()
    vectors = np.concatenate([matrix(chunk) for chunk in table["v"].chunks])
    shared = queries.sparkSession.sparkContext.broadcast((table["item"].to_numpy(), vectors))

    def search(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        import faiss

        ids, values = shared.value
        # A worker keeps the broadcast from task to task, and so builds the index once.
        if not hasattr(shared, "index"):
            index = faiss.IndexFlatL2(values.shape[1])
            index.add(values)
            vars(shared)["index"] = index
        for batch in batches:
            squares, places = vars(shared)["index"].search(matrix(batch["q"]), K)
            yield pa.record_batch(
                {
                    "id": np.repeat(batch["id"].to_numpy(), K),
                    "item": ids[places.ravel()],
                    "score": np.sqrt(squares.ravel(), dtype=np.float64),
                }
            )

    untyped: Any = queries
    result: DataFrame = untyped.mapInArrow(search, "id long, item long, score double")
    return result


def compare(spark: SparkSession, query_count: int, item_count: int, width: int) -> None:
    rows = jobs.random_rows(spark, item_count + query_count, width)
    items = rows.selectExpr("id AS item", "x AS v").where(f"item < {item_count}")
    queries = rows.selectExpr(f"id - {item_count} AS id", "x AS q").where("id >= 0")
    items, queries = (each.repartition(jobs.PARTITIONS).cache() for each in (items, queries))
    step = query_count // 20 + 1
    probes = matrix(queries.where(f"id % {step} = 0").sort("id").toArrow()["q"].combine_chunks())
    table = items.toArrow().sort_by("item")
    vectors = matrix(table["v"].combine_chunks()).astype(np.float64)
    products = probes.astype(np.float64) @ vectors.T
    expected = np.argsort((vectors**2).sum(axis=1) - 2 * products)[:, :K]
    rows.unpersist(blocking=True)
    spare = (item for item in itertools.count() if item not in expected)

    def contender(search: Callable[[DataFrame, DataFrame], DataFrame]) -> jobs.Contender:
        def job() -> None:
            # Each turn drops another item, or the executors would find all in their cache.
            result = search(queries, items.where(f"item != {next(spare)}"))
            some = f"if(id % {step} = 0, struct(id, score, item), null)"
            seen, found = result.selectExpr("count(score)", f"collect_list({some})").collect()[0]
            jobs.require(seen == K * query_count)
            jobs.require([row.item for row in sorted(found)] == expected.ravel().tolist())

        return lambda: {"": jobs.seconds(job)}

    work = f"{query_count:,} queries, {item_count:,} items, {width} wide"
    jobs.compare(
        {
            work: contender(partial(mc2.nearest, k=K)),
            f"{work}, ring": contender(partial(mc2.nearest, k=K, ranks=2)),
        },
        "Faiss in `mapInArrow`",
        contender(with_faiss),
    )


if __name__ == "__main__":
    with jobs.session() as session:
        for name in sys.argv[1:] or CASES:
            compare(session, *CASES[name])
            session.catalog.clearCache()
