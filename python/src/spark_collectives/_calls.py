"""Calls the JVM: through Py4J in a classic session, and through SQL on Spark Connect."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, cast

from spark_collectives._arguments import converted, is_frame
from spark_collectives._arrays import GroupArrays
from spark_collectives._errors import SetupError, pythonic, reported_error
from spark_collectives._jvm import bridge, invoke
from spark_collectives._results import raising

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


def is_connect(given: object) -> bool:
    """Whether a session, a DataFrame or an exception is one of Spark Connect."""
    return any("connect" in kind.__module__.split(".") for kind in type(given).__mro__)


def call(name: str, spark: Any = None, **arguments: object) -> DataFrame:
    """Calls a table function, by default in the session of its first DataFrame.

    A public function has the keywords of its table function, and so passes on its ``locals()``.
    """
    given = converted(arguments)
    frames = {key: value for key, value in given.items() if is_frame(value)}
    spark = next((each.sparkSession for each in frames.values()), spark)
    for key, value in frames.items():
        if is_connect(value) != is_connect(spark):
            raise ValueError(f"{key} is of another session; expected all to be of the same one.")
    with python_errors(spark):
        result = (_through_sql if is_connect(spark) else _through_py4j)(name, spark, given)
    return cast("DataFrame", raising(result, lambda: _gang_errors(spark)))


def fetch_rows(name: str, spark: Any, **arguments: object) -> list[Any]:
    """The few rows that a call of PythonFunctions.java gives. It starts no job."""
    if is_connect(spark):
        return _through_sql(name, spark, arguments).collect()
    return list(json.loads(invoke(name, spark, **arguments)))


def register(spark: SparkSession) -> None:
    """Makes the table functions, such as ``all_reduce``, known to ``spark.sql``.

    Any call that gives a DataFrame does so too. Only classic PySpark 3.5 lacks them until then.

    :raises SetupError: if Spark, or the Spark Connect server, lacks the jar
    """
    if is_connect(spark):
        call("all_gather", df=spark.sql("SELECT array(0) AS v"), column="v")  # Only a check.
    else:
        bridge(spark).register(spark._jsparkSession)


@contextmanager
def python_errors(spark: Any, log: str | None = None) -> Iterator[None]:
    """Raises the JVM's bad argument as ValueError, and a gang's failure as CollectiveError.

    :param log: the id of the log in which ``run`` keeps its gang's failure
    """
    from pyspark.errors import IllegalArgumentException

    try:
        with _gang_errors(spark, log):
            yield
    except IllegalArgumentException as error:
        raise ValueError(pythonic(str(error).partition("\n\nJVM stacktrace")[0])) from None


@contextmanager
def _gang_errors(spark: Any, log: str | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Py4J's exceptions and PySpark's hold the Java object; Spark Connect's only its message.
        java = vars(error).get("java_exception", vars(error).get("_origin"))
        original = str(error) if is_connect(error) else java
        reports = []
        if original is not None:
            with suppress(Exception):  # If Spark has gone, the first error says so.
                reports = fetch_rows("python_failure", spark, error=original, log=log)
        if not reports:
            raise
        raise reported_error(*reports[0]) from None


def _through_py4j(name: str, spark: SparkSession, arguments: Mapping[str, Any]) -> DataFrame:
    from pyspark.sql import DataFrame

    def java(value: Any) -> object:
        if isinstance(value, GroupArrays):
            return value.to_java(spark)
        return value._jdf if is_frame(value) else value

    entry = bridge(spark)
    given = {key: java(value) for key, value in arguments.items()}
    return DataFrame(entry.call(name, spark._jsparkSession, given), spark)


def _through_sql(name: str, spark: SparkSession, arguments: Mapping[str, Any]) -> DataFrame:
    from pyspark.errors import AnalysisException

    tables: dict[str, object] = {}
    constants: dict[str, object] = {}

    def sql(value: object) -> str:
        if value is None:
            return "NULL"
        if isinstance(value, GroupArrays):
            return sql(value.to_frame(spark))
        if is_frame(value):
            key = f"t{len(tables)}"
            tables[key] = value
            return f"TABLE({{{key}}})"
        if isinstance(value, Mapping):
            return f"map({', '.join(sql(part) for entry in value.items() for part in entry)})"
        if isinstance(value, list):
            return f"array({', '.join(map(sql, value))})"
        key = f"p{len(constants)}"
        constants[key] = value
        return f":{key}"

    listed = ", ".join(f"{k} => {sql(value)}" for k, value in arguments.items())
    try:
        # The check reads tables. The server analyses the result for each action, so it has none.
        if len(tables) > 1:
            spark.sql(f"SELECT * FROM {name}({listed}, check => true)", constants, **tables)
        return spark.sql(f"SELECT * FROM {name}({listed})", constants, **tables)
    except AnalysisException as error:
        if "UNRESOLVABLE_TABLE_VALUED_FUNCTION" in str(error) and f"`{name}`" in str(error):
            raise SetupError(
                f"The Spark Connect server has no function {name}: it lacks the jar of Spark "
                "Collectives, or has an older one. Start the server with the file "
                "spark_collectives.jar_path() in --jars or spark.jars. addArtifact is not enough."
            ) from None
        raise
