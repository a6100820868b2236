"""The tests run against the installed wheel, on two executor JVMs."""

from pathlib import Path

import pytest
from pyspark.sql import SparkSession

import spark_collectives


@pytest.fixture(scope="session")
def root():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def spark():
    session = (
        SparkSession.builder.master("local-cluster[2,2,1024]")
        .config("spark.jars", spark_collectives.jar_path())
        .config("spark.ui.enabled", "false")
        .config("spark.executor.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        .getOrCreate()
    )
    yield session
    session.stop()
