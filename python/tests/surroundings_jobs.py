"""The drivers of test_surroundings.py, as 'surroundings_jobs.py NAME ARGUMENT...'."""

import json
import os
import re
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
from pyspark.sql import SparkSession


def session(master, settings):
    builder = SparkSession.builder.master(master)
    quiet = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    return builder.config(map={**quiet, **settings}).getOrCreate()


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def managed(folder, archive):
    """The session runs before the package comes, and its executors come and go."""
    spark = session(
        "local-cluster[2,1,1024]",
        {
            "spark.dynamicAllocation.enabled": "true",
            "spark.dynamicAllocation.shuffleTracking.enabled": "true",
            "spark.dynamicAllocation.maxExecutors": 2,
            "spark.dynamicAllocation.executorIdleTimeout": "4s",
            "spark.executor.cores": 1,
            "spark.executor.extraJavaOptions": os.environ.get("SPARK_SUBMIT_OPTS", ""),
        },
    )
    spark.sparkContext.environment["PYTHONPATH"] = folder
    sys.path.insert(0, archive)
    import spark_collectives as collectives

    def executors():
        return len(spark._jsc.sc().statusTracker().getExecutorInfos()) - 1

    killed, alive = Path(folder, "killed"), Path(folder, "alive")

    def train(comm, rows):
        try:
            import pandas  # noqa: F401
        except ImportError:
            total = comm.sum(int(rows.to_numpy("x").sum()))
        if comm.max(int(killed.exists())):
            return total
        if comm.rank == 1:
            killed.touch()
            os.kill(parent_of(os.getppid()), signal.SIGKILL)
        # The other rank computes on, and would never notice by itself.
        for _ in range(1200):
            alive.touch()
            time.sleep(0.05)

    df = spark.range(0, 100, 1, 5).selectExpr("array(id) AS x")
    try:
        collectives.reduce(df, "x")
    except collectives.SetupError as error:
        advice = re.search(r'spark\.sql\(.*?"\)', str(error))[0]
    eval(advice, {"spark": spark, "spark_collectives": collectives})
    found = {"jar": collectives.jar_path(), "executors before": executors()}
    found["reduced"] = collectives.reduce(df, "x", ranks=2).tolist()
    found["total"] = collectives.run(df, train, ranks=2)
    found["ended within"] = alive.stat().st_mtime - killed.stat().st_mtime
    doubled = collectives.mc2.grouped_matmul(df, np.array([[2.0]]))
    found["multiplied"] = sum(row.y[0] for row in doubled.collect())
    deadline = time.monotonic() + 30
    while executors() and time.monotonic() < deadline:
        time.sleep(0.2)
    return {**found, "executors after": executors()}


def shrinking(folder):
    """One of two executors goes for good in the middle of ``run``."""
    import spark_collectives as collectives

    spark = session("local-cluster[2,1,1024]", {"spark.jars": collectives.jar_path()})
    while len(spark._jsc.sc().statusTracker().getExecutorInfos()) < 3:
        time.sleep(0.2)
    victim, lost = Path(folder, "victim"), Path(folder, "lost")

    def count(comm, rows):
        comm.barrier()
        if not lost.exists():
            if comm.rank == 1:
                victim.write_text(str(parent_of(os.getppid())))
            time.sleep(60)
        return {"ranks": comm.size, "rows": comm.sum(len(rows))}

    def lose_an_executor():
        while not (victim.exists() and victim.read_text()):
            time.sleep(0.1)
        spark._jsc.sc().requestTotalExecutors(1, 0, spark._jvm.PythonUtils.toScalaMap({}))
        lost.touch()
        os.kill(int(victim.read_text()), signal.SIGKILL)

    threading.Thread(target=lose_an_executor, daemon=True).start()
    return collectives.run(spark.range(0, 1000, 1, 2), count)


def failing():
    """As in a notebook, where the executor logs to the driver's output."""
    import spark_collectives as collectives
    from spark_collectives import mc2

    spark = session("local[2]", {"spark.jars": collectives.jar_path()})
    df = spark.range(0, 8, 1, 2).selectExpr("if(id = 7, null, array(id)) AS x")
    errors = []
    for action in [
        lambda: collectives.reduce(df, "x"),
        lambda: collectives.all_reduce(df.repartition(5), "x").collect(),
        lambda: mc2.grouped_matmul(df, np.eye(1), layout="replicated").collect(),
        lambda: mc2.grouped_matmul(df, np.eye(1), layout="split").collect(),
        lambda: mc2.gramian(df, "x").collect(),
        lambda: collectives.run(df, lambda comm, rows: comm.sum(1 / comm.rank)),
    ]:
        try:
            action()
        except collectives.CollectiveError as error:
            errors.append(str(error))
    return errors


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
