"""Python gangs in sessions that the tests' common one cannot stand for."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import spark_collectives


def outcome(job, *arguments, **environment):
    """What a function of surroundings_jobs.py gives, and all that its process has logged."""
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("surroundings_jobs.py"), job, *arguments],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr[-5000:]
    return json.loads(done.stdout.splitlines()[-1]), done.stderr


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("managed")
    package = shutil.copytree(spark_collectives.__path__[0], folder / "zipped/spark_collectives")
    shutil.copy(spark_collectives.jar_path(), package / "spark-mc2-all.jar")
    archive = shutil.make_archive(folder / "package", "zip", package.parent)
    for name in ("pandas", "scipy", "spark_collectives"):
        (folder / f"{name}.py").write_text("raise ImportError('not on the executors')")
    return outcome("managed", folder, archive, PYTHONPATH="", TMPDIR=str(folder))[0]


def test_the_jar_comes_out_of_a_zip_and_stays(managed):
    assert Path(managed["jar"]).read_bytes() == Path(spark_collectives.jar_path()).read_bytes()


def test_the_errors_advice_mends_the_session(managed):
    assert managed["reduced"] == [4950]
    assert managed["multiplied"] == 9900


def test_a_gang_grows_from_bare_executors_and_outlives_one(managed):
    assert managed["executors before"] == 0
    assert managed["total"] == 4950
    assert managed["ended within"] < 5
    assert managed["executors after"] == 0


def test_run_starts_again_with_fewer_ranks(tmp_path):
    assert outcome("shrinking", tmp_path)[0] == {"ranks": 1, "rows": 1000}


def test_a_failure_logs_no_stack():
    errors, log = outcome("failing")
    assert len(errors) == 6
    assert [len(error.splitlines()) for error in errors[:-1]] == [1] * 5
    assert errors[-1].endswith("ZeroDivisionError: division by zero")
    assert "Traceback" in errors[-1]
    assert "Lost task" in log
    assert not [line for line in log.splitlines() if line.strip().startswith(("at ", "File "))], log
