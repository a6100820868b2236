"""Times whole PySpark jobs in turns on two executors, and prints them as a Markdown table."""

from __future__ import annotations

import os
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from py4j.protocol import Py4JJavaError
from pyspark.sql import DataFrame, SparkSession

import spark_collectives

PARTITIONS = 10
TURNS = int(os.environ.get("TURNS", "5"))
# MLlib is stopped once it has taken so many times as long as ours, and over half a minute.
STOP_AT = float(os.environ.get("STOP_AT", "40"))

# Runs once, checks its result, and gives the seconds of each of its steps.
Contender = Callable[[], Mapping[str, float]]


def session(executor_mib: int = 4096, java_options: str = "") -> SparkSession:
    spark: SparkSession = (
        SparkSession.builder.master(f"local-cluster[2,1,{executor_mib}]")
        .config("spark.executor.memory", f"{executor_mib}m")
        .config("spark.executor.defaultJavaOptions", java_options)
        .config("spark.executorEnv.OPENBLAS_NUM_THREADS", "1")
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


def show(work: str, ours: list[float], peer: str, theirs: list[float], over: str = "") -> None:
    own, other = statistics.median(ours), statistics.median(theirs)
    print(
        f"| {work} | {own:.2f} s | {peer} | {over}{other:.2f} s | {over}{other / own:.2f}"
        f" ({min(theirs) / max(ours):.2f} to {max(theirs) / min(ours):.2f}) |",
        flush=True,
    )


def beside_mllib(work: str, ours: list[float], fit: Callable[[], object], rows: DataFrame) -> Any:
    """Times MLlib for 15 seconds, or once. Gives its model unless it had to be stopped."""
    limit, models, theirs = max(30, STOP_AT * statistics.median(ours)), [], list[float]()
    ended = threading.Event()

    def stop() -> None:
        if not ended.wait(limit):
            while not ended.wait(0.1):
                rows.sparkSession.sparkContext.cancelAllJobs()

    threading.Thread(target=stop).start()
    try:
        while sum(theirs) < 15 and len(theirs) < 9:
            theirs.append(seconds(lambda: models.append(fit())))
    except Py4JJavaError as error:
        if "cancel" not in str(error):
            raise
    finally:
        ended.set()
    show(work, ours, "MLlib", theirs or [limit], "" if theirs else "over ")
    return models[-1] if models else None
