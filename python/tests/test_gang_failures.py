"""How a Python gang ends when something goes wrong."""

import os
import signal
import sys
import threading
import time

import numpy as np
import pyarrow as pa
import pytest

import spark_collectives as collectives
from spark_collectives import CollectiveError


def seconds_until_all_slots_are_free(spark, since):
    """From the time of the file ``since`` until a gang has all four slots."""
    started = spark.range(0, 4, 1, 4).selectExpr(
        "array(reflect('java.lang.System', 'currentTimeMillis') / 1000) AS v"
    )
    return collectives.reduce(started, "v", "max", ranks=4)[0] - since.stat().st_mtime


def test_an_exception_ends_the_job_at_once(spark, tmp_path):
    def divide(by):
        return 1 / by

    def train(comm, rows):
        comm.barrier()
        if comm.rank == 1:
            time.sleep(600)
        if comm.rank == 2:
            with open(tmp_path / "raised", "a") as attempts:
                attempts.write("x")
            divide(0)
        comm.barrier()

    with pytest.raises(CollectiveError) as caught:
        collectives.run(spark.range(0, 3, 1, 3), train)
    lines = str(caught.value).splitlines()
    assert lines[0].startswith("rank 2 (") and lines[0].endswith(") failed in Python:")
    assert [line.split()[-1] for line in lines if "File" in line] == ["train", "divide"]
    assert "    return 1 / by" in lines
    assert lines[-1] == "ZeroDivisionError: division by zero"
    assert caught.value.__cause__ is None
    assert seconds_until_all_slots_are_free(spark, tmp_path / "raised") < 5
    assert (tmp_path / "raised").read_text() == "x"


def test_a_lazy_result_fails_the_same_way(spark):
    def wrong(comm, batches):
        yield pa.record_batch({"id": ["seven"]})

    with pytest.raises(CollectiveError, match="yields column 'id' as string; expected int64"):
        collectives.map_in_arrow(spark.range(0, 1, 1, 1), wrong, "id long").collect()


def test_a_long_traceback_arrives_as_it_is(spark):
    text = "allReduce 'quoted' \\ ${x} {y}\n\tat Java.frame(Java.java:1)\n" * 100 + "end"

    def fail(comm, rows):
        raise OSError(text)

    with pytest.raises(CollectiveError) as caught:
        collectives.run(spark.range(0, 1, 1, 1), fail)
    assert str(caught.value).endswith(f"OSError: {text}")


def test_a_rank_catches_its_gangs_failure_in_pythons_words(classic, tmp_path):
    def disagree(comm, rows):
        try:
            comm.all_reduce(np.ones(3 + comm.rank))
        except CollectiveError as error:
            (tmp_path / str(comm.rank)).write_text(f"{error}\n{error.java_trace}")

    with pytest.raises(CollectiveError):
        collectives.run(classic.range(0, 2, 1, 2), disagree)
    seen = "".join(file.read_text() for file in tmp_path.iterdir())
    assert "all_reduce #1" in seen and "allReduce #1" in seen


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (
            lambda comm, rows: comm.all_reduce(np.ones(3 + comm.rank)),
            r"all_reduce #1 with [34] FLOAT64 values.* the same calls in the same order",
        ),
        (
            lambda comm, rows: comm.rank and comm.barrier(),
            r"rank 0 \(.*\) returned after 0 collective calls, but rank 1 .* called barrier #1",
        ),
        (
            lambda comm, rows: comm.receive(np.ones(1), 1 - comm.rank),
            "The ranks wait for each other: .* Use batch_send_recv",
        ),
    ],
    ids=["sizes", "return", "deadlock"],
)
def test_ranks_that_disagree(classic, f, message):
    with pytest.raises(CollectiveError, match=message):
        collectives.run(classic.range(0, 2, 1, 2), f)


@pytest.mark.parametrize("leaves_child", [False, True])
def test_the_gang_runs_again_after_a_worker_dies(classic, tmp_path, leaves_child):
    died = tmp_path / "died"

    def train(comm, rows):
        total = comm.sum(int(rows.to_numpy("id").sum()))
        again = comm.max(int(died.exists()))
        if not again and comm.rank == 1:
            died.touch()
            if leaves_child and os.fork() == 0:
                time.sleep(8)
                os._exit(0)
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0 if again else 600)
        return total, comm.max(began(comm)) - died.stat().st_mtime

    def began(comm):
        return time.time()

    total, seconds = collectives.run(classic.range(0, 100, 1, 7), train, ranks=4)
    assert total == 4950
    assert seconds < 7


def test_an_interrupt_frees_every_slot(spark, tmp_path):
    running, interrupted = tmp_path / "running", tmp_path / "interrupted"

    def train(comm, rows):
        comm.barrier()
        running.touch()
        while comm.rank:
            pass
        comm.barrier()

    def interrupt():
        while not running.exists():
            time.sleep(0.02)
        interrupted.touch()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # As in Jupyter, which takes the place of the handler with which PySpark cancels all jobs.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            collectives.run(spark.range(0, 2, 1, 2), train)
    finally:
        signal.signal(signal.SIGINT, before)
    assert seconds_until_all_slots_are_free(spark, interrupted) < 5


def test_a_notebook_shows_one_short_exception(classic, capsys, monkeypatch, tmp_path):
    from IPython.core.interactiveshell import InteractiveShell

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell(user_ns={"collectives": collectives, "df": classic.range(0, 1, 1, 1)})
    shell.run_cell("def train(comm, rows):\n    return 1 / comm.rank", store_history=True)
    shell.run_cell("collectives.run(df, train)", store_history=True)
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    assert len(lines) < 10, lines
    assert {"collectives.run(df, train)", "return 1 / comm.rank"} <= set(lines)
    assert lines[-1] == "ZeroDivisionError: division by zero"
