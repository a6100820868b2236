"""The package as users install and misconfigure it, each time in a Python of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import spark_collectives


def python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_carries_the_jar(root):
    jar = Path(spark_collectives.jar_path())
    assert jar.parent.name == "spark_collectives"
    assert root not in jar.parents


def test_the_readme_runs_after_an_install_from_git(root, tmp_path):
    if not (root / ".git").exists():
        pytest.skip("not a git checkout")
    url = f"git+{root.as_uri()}#subdirectory=python"
    python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "-t", tmp_path, url)
    example = (root / "python/README.md").read_text().split("```")[1].removeprefix("python")
    output = python("-c", example + "print(sc.jar_path())", PYTHONPATH=str(tmp_path))
    assert "[499500   1000]" in output
    assert str(tmp_path) in output


def test_a_session_without_the_jar_is_told_what_to_do():
    program = """
import spark_collectives as sc
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[1]").getOrCreate()
try:
    sc.reduce(spark.range(1), "id")
except sc.SetupError as error:
    print(error)
"""
    assert '"spark.jars", spark_collectives.jar_path()' in python("-c", program)


def test_spark_connect_is_refused_before_anything_is_sent():
    from pyspark.sql.connect.dataframe import DataFrame
    from pyspark.sql.connect.session import SparkSession

    with pytest.raises(spark_collectives.SetupError, match="Use a classic session"):
        spark_collectives.reduce(object.__new__(DataFrame), "x")
    with pytest.raises(spark_collectives.SetupError, match="Spark Connect"):
        spark_collectives.mc2.read_weights(object.__new__(SparkSession), "model", "name")
