"""The tests run against the installed wheel, on two executor JVMs.

A test that takes ``spark`` runs in a classic session, and again through Spark Connect. One cluster
serves both.
"""

import gc
import os
import socket
from pathlib import Path

import pytest
from pyspark.sql import SparkSession
from pyspark.sql.connect.session import SparkSession as ConnectSession

import spark_collectives

# With this variable set, pyspark.sql.functions makes Connect's columns.
CONNECT_MODE = "SPARK_CONNECT_MODE_ENABLED"


@pytest.fixture(scope="session")
def root():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def classic():
    """The cluster's own session, for a test that means nothing through Connect."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    session = (
        SparkSession.builder.master("local-cluster[2,2,1024]")
        .config("spark.jars", spark_collectives.jar_path())
        .config("spark.plugins", "org.apache.spark.sql.connect.SparkConnectPlugin")
        .config("spark.connect.grpc.binding.address", "127.0.0.1")
        .config("spark.connect.grpc.binding.port", port)
        .config("spark.ui.enabled", "false")
        .config("spark.executor.extraJavaOptions", os.environ.get("SPARK_SUBMIT_OPTS", ""))
        .getOrCreate()
    )
    yield session
    session.stop()


@pytest.fixture(scope="session")
def connect(classic):
    session = ConnectSession(
        f"sc://127.0.0.1:{classic.conf.get('spark.connect.grpc.binding.port')}"
    )
    yield session
    session.client.release_session()
    session.client.close()


@pytest.fixture(scope="module", params=["classic", "connect"])
def spark(request):
    session = request.getfixturevalue(request.param)
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "connect":
            patch.setenv(CONNECT_MODE, "1")
            # MLlib finds a Connect session only if it is the active one.
            patch.setattr(ConnectSession, "_default_session", session)
            patch.setattr(ConnectSession._active_session, "session", session, raising=False)
            # PySpark deadlocks if the collector finalizes an MLlib model inside a gRPC call.
            gc.disable()
        yield session
        gc.collect()
        gc.enable()


@pytest.fixture(autouse=True)
def _classic_mode_without_spark(request, monkeypatch):
    if "spark" not in request.fixturenames:
        monkeypatch.delenv(CONNECT_MODE, raising=False)
