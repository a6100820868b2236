"""The progress of a call that runs for some seconds: in a log file, a terminal and a notebook."""

import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from jupyter_client.manager import start_new_kernel
from pyspark.ml.linalg import Vectors

import spark_collectives as collectives
from spark_collectives import ml

NUMBERS = r"\d+/45, 0:0\d left, loss 0\.333333"
LOOP = """
def loop(comm, rows):
    import time
    for step in range(45):
        time.sleep(0.1)
        comm.progress(step + 1, 45, loss=1 / 3)
        if step == 40:
            comm.log("nearly")
"""


def loop():
    names = {}
    exec(LOOP, names)
    return names["loop"]


def test_a_log_file_gets_a_plain_line_from_a_long_fit_only(spark, capsys):
    rng = np.random.default_rng(1)
    rows = [(Vectors.dense(each),) for each in rng.random((10, 2))]
    shown, quick = "", False
    while not quick:  # An executor's first fit may not be short.
        began = time.monotonic()
        ml.KMeans(k=2, ranks=1).fit(spark.createDataFrame(rows, ["features"]))
        shown, quick = capsys.readouterr().err, time.monotonic() - began < 2
    assert shown == ""

    # The points take hundreds of iterations to settle, so some fit lasts long enough on any CPU.
    noise = spark.range(0, 150_000, 1, 1).selectExpr(
        "array(rand(1), rand(2), rand(3), rand(4), rand(5), rand(6)) AS features"
    )
    began, iterations, shown = time.monotonic(), 10, ""
    while not re.search(r"KMeans.fit \[=* *\] \d+/\d+, \d+:\d\d left, cost \d", shown):
        assert time.monotonic() - began < 200, shown
        iterations *= 2
        ml.KMeans(k=200, maxIter=iterations, tol=0, initMode="random").fit(noise)
        shown = capsys.readouterr().err
    assert not re.search(r"[\r\033]", shown)


def test_a_terminal_gets_one_line_that_is_erased(classic, monkeypatch):
    reader, writer = os.openpty()
    with ThreadPoolExecutor() as pool, open(writer, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        monkeypatch.setattr(sys, "stdout", terminal)

        def read():
            text = ""
            while not text.endswith("end"):
                text += os.read(reader, 4096).decode()
            return text

        reading = pool.submit(read)
        try:
            collectives.run(classic.range(1), loop(), ranks=1)
        finally:
            print("end", end="", flush=True)
            monkeypatch.undo()
        shown = reading.result().split("\r\033[K")
    os.close(reader)
    assert len([x for x in shown if re.fullmatch(rf"Collectives.run \[=+ +\] {NUMBERS}", x)]) > 2
    assert any(each.startswith("[rank 0] nearly\r\n") for each in shown)
    assert shown[-1].endswith("end") and "Collectives.run" not in shown[-1]


def test_a_notebook_on_connect_gets_a_bar_that_is_updated(classic, monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    port = classic.conf.get("spark.connect.grpc.binding.port")
    cell = f"""
import spark_collectives
from pyspark.sql import SparkSession
spark = SparkSession.builder.remote("sc://127.0.0.1:{port}").getOrCreate()
{LOOP}
spark_collectives.run(spark.range(1), loop, ranks=1)
"""
    manager, kernel = start_new_kernel()
    messages = []
    try:
        reply = kernel.execute_interactive(cell, output_hook=messages.append, timeout=120)
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", reply
    shown = [each["content"] for each in messages if each["msg_type"].endswith("display_data")]
    assert re.match(r'Collectives.run <progress value="[.\d]+">', shown[0]["data"]["text/html"])
    assert shown[-1]["data"] == {"text/plain": ""}
    assert len({each["transient"]["display_id"] for each in shown}) == 1
