"""Finds the jar, and the way from a PySpark object into it."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spark_collectives._errors import SetupError, bad_arguments, watch_actions
from spark_collectives._version import __version__

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_HOW = (
    'Start Python anew, and build the first session with .config("spark.jars", '
    "spark_collectives.jar_path()), or pass that path to spark-submit or pyspark as --jars."
)


def jar_path() -> str:
    """The jar that this package carries, for ``spark.jars`` or ``--jars``."""
    here = Path(__file__).resolve().parent
    in_checkout = f"../../../spark-mc2/target/spark-mc2-{__version__}-all.jar"
    for jar in (here / "spark-mc2-all.jar", here / in_checkout):
        if jar.exists():
            return str(jar.resolve())
    raise SetupError(
        f"There is no jar in {here}. Install the package with pip, or in a checkout run "
        "'mvn package -DskipTests'."
    )


def _refuse_connect(given: object) -> None:
    if any(".connect." in kind.__module__ for kind in type(given).__mro__):
        raise SetupError(
            "Spark Collectives cannot run through Spark Connect, which has no RDDs. Use a classic "
            "session: unset SPARK_REMOTE and spark.remote, set spark.api.mode to classic, and "
            "connect with .master(...)."
        )


def java_frame(df: DataFrame, name: str) -> Any:
    _refuse_connect(df)
    if not hasattr(type(df), "sparkSession"):
        raise TypeError(f"{name} is a {type(df).__name__}; expected a PySpark DataFrame.")
    return df._jdf


def python_frame(java: Any, spark: SparkSession) -> DataFrame:
    from pyspark.sql import DataFrame

    return DataFrame(java, spark)


@contextmanager
def bridge(spark: SparkSession) -> Iterator[Any]:
    """The jar's entry class. Errors inside the block arrive as Python's."""
    _refuse_connect(spark)
    if not hasattr(spark, "_jsparkSession"):
        raise TypeError(f"spark is a {type(spark).__name__}; expected a SparkSession.")
    from py4j.java_gateway import JavaClass

    jvm: Any = spark._jvm
    entry = jvm.io.sparkcollectives.mc2.internal.python.Bridge
    if not isinstance(entry, JavaClass):
        raise SetupError(f"Spark was started without the Spark Collectives jar. {_HOW}")
    if entry.version() != __version__:
        raise SetupError(
            f"Spark has the jar of Spark Collectives {entry.version()}, but the Python package is "
            f"{__version__}. {_HOW}"
        )
    watch_actions()
    with bad_arguments():
        yield entry


def whole(value: int, name: str) -> int:
    """Py4J would answer anything but a Java int with 'method does not exist'."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}; expected a whole number.") from None
    if abs(number) >= 2**31:
        raise ValueError(f"{name} is {number}; expected less than 2^31.")
    return number


def text(value: str, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} is a {type(value).__name__}; expected a string.")
    return value


def configured(builder: Any, ranks: int | None, options: Mapping[str, object] | None) -> Any:
    if ranks is not None:
        builder = builder.ranks(whole(ranks, "ranks"))
    for name, value in (options or {}).items():
        builder = builder.option(text(name, "An option's name"), str(value))
    return builder
