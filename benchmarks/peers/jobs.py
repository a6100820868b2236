"""Times whole PySpark jobs in turns on two executors, and prints them as a Markdown table."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame, SparkSession

import spark_collectives

PARTITIONS = 10
TURNS = 5

# Runs once, checks its result, and gives the seconds of each of its steps.
Contender = Callable[[], Mapping[str, float]]


def session() -> SparkSession:
    spark: SparkSession = (
        SparkSession.builder.master("local-cluster[2,1,4096]")
        .config("spark.executor.memory", "4g")
        .config("spark.driver.memory", "4g")
        .config("spark.jars", spark_collectives.jar_path())
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.scheduler.minRegisteredResourcesRatio", "1")
        .config("spark.cores.max", "2")
        # Over loopback TCP, Spark and a mapInArrow worker can stall with both buffers full.
        .config("spark.python.unix.domain.socket.enabled", "true")
        .getOrCreate()
    )
    print("\n| work | ours | peer | its time | ratio (range) |\n|---|---|---|---|---|", flush=True)
    return spark


def random_rows(spark: SparkSession, count: int, width: int, dtype: str = "float32") -> DataFrame:
    """Cached rows (id, x) of standard normal values."""

    def draw(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            random = np.random.default_rng([width, batch["id"][0].as_py()])
            values = random.standard_normal(len(batch) * width, np.float32).astype(dtype)
            ends = np.arange(len(batch) + 1, dtype=np.int32) * width
            yield batch.append_column("x", pa.ListArray.from_arrays(ends, values))

    schema = f"id long, x array<{'float' if dtype == 'float32' else 'double'}>"
    untyped: Any = spark.range(0, count, 1, PARTITIONS)
    rows: DataFrame = untyped.mapInArrow(draw, schema).cache()
    rows.count()
    return rows


def sampled(rows: DataFrame, column: str, count: int) -> NDArray[np.float64]:
    """Reads the column of every row, and gives it for 50 rows, in the order of their ids."""
    some = f"if(id % {count // 50 + 1} = 0, struct(id, {column} AS v), null)"
    seen, found = rows.selectExpr(f"count({column}[0])", f"collect_list({some})").collect()[0]
    require(seen == count)
    return np.array([row.v for row in sorted(found)])


def require(right: object) -> None:
    if not right:
        raise SystemExit("A job gave a wrong result.")


def check(found: NDArray[Any], expected: NDArray[Any], within: float = 1e-4) -> None:
    require(np.allclose(found, expected, rtol=0, atol=within * np.abs(expected).max()))


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def compare(
    ours: Mapping[str, Contender],
    peer_name: str,
    peer: Contender,
    turns: int = TURNS,
    warm_ups: int = 1,
) -> None:
    """The ratio is the peer's median time over ours."""
    times = [[run() for run in (*ours.values(), peer)] for _ in range(warm_ups + turns)][warm_ups:]
    for index, work in enumerate(ours):
        for step in times[0][index]:
            mine, theirs = ([turn[side][step] for turn in times] for side in (index, -1))
            ratios = [other / own for own, other in zip(mine, theirs)]
            own, other = statistics.median(mine), statistics.median(theirs)
            print(
                f"| {work}{step and ', ' + step} | {own:.2f} s | {peer_name} | {other:.2f} s"
                f" | {other / own:.2f} ({min(ratios):.2f} to {max(ratios):.2f}) |",
                flush=True,
            )
