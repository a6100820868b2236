import re

import numpy as np
import pytest
from pyspark.errors import AnalysisException
from pyspark.ml.linalg import Vectors

import spark_collectives as sc

VALUES = np.random.default_rng(1).integers(1, 9, (12, 5))


@pytest.fixture(scope="module")
def df(spark):
    return spark.createDataFrame([(row,) for row in VALUES.tolist()], "features array<int>").cache()


@pytest.mark.parametrize(
    ("op", "expected"),
    [("sum", VALUES.sum(0)), ("AVG", VALUES.mean(0)), ("bxor", np.bitwise_xor.reduce(VALUES))],
)
def test_reduce_gives_numpys_result_and_type(df, op, expected):
    found = sc.reduce(df, "features", op=op, ranks=np.int64(3))
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(("sql", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_reduce_with_more_ranks_than_values(spark, sql, dtype):
    df = spark.range(10).selectExpr(f"array({sql}(id), {sql}('NaN')) AS v")
    found = sc.reduce(df, "v", ranks=4)
    np.testing.assert_array_equal(found, np.array([45, np.nan], dtype), strict=True)
    assert found.flags.writeable


def test_lazy_results_are_dataframes(df):
    total = VALUES.sum(0).tolist()
    assert sc.all_reduce(df, "features", ranks=2).collect() == [(0, total), (1, total)]
    slices = sc.reduce_scatter(df, "features", ranks=2, options={"reproducible": False})
    assert slices.collect() == [(0, 0, total[:3]), (1, 3, total[3:])]
    assert sc.all_gather(df, "features", ranks=2).first().value == VALUES.ravel().tolist()


def test_a_result_of_several_transfers_and_none(spark):
    size = 2_500_000
    rows = [(Vectors.sparse(size, [0, size - 1], [1.0, i]),) for i in range(3)]
    df = spark.createDataFrame(rows, ["v"])
    expected = np.zeros(size)
    expected[[0, -1]] = 3
    np.testing.assert_array_equal(sc.reduce(df, "v", ranks=2), expected)
    assert sc.reduce(df.limit(0), "v").shape == (0,)


@pytest.mark.parametrize(
    ("arguments", "kind", "start"),
    [
        ({"column": "nope"}, ValueError, "column is 'nope'"),
        ({"op": "median"}, ValueError, "op is 'median'; expected sum"),
        ({"options": {"speed": 1}}, ValueError, "Unknown setting 'speed'"),
        ({"ranks": 2.5}, TypeError, "ranks is 2.5"),
        ({"df": [1]}, TypeError, "df is a list"),
    ],
)
def test_bad_arguments(df, arguments, kind, start):
    with pytest.raises(kind) as caught:
        sc.all_reduce(**{"df": df, "column": "features", **arguments})
    assert str(caught.value).startswith(start)


@pytest.mark.parametrize(
    "action",
    [
        lambda df: sc.reduce(df, "v"),
        lambda df: sc.all_reduce(df, "v").collect(),
        lambda df: sc.all_gather(df, "v").groupBy("rank").count().show(),
        lambda df: sc.all_reduce(df, "v").na.drop().toPandas(),
        lambda df: list(sc.all_reduce(df, "v").toLocalIterator()),
        lambda df: sc.all_reduce(df, "v").write.format("noop").mode("append").save(),
        lambda df: sc.mc2.to_numpy(sc.all_reduce(df, "v").toDF("row", "values")),
    ],
)
def test_bad_data_gives_a_short_error_that_leads_with_the_cause(spark, action):
    df = spark.range(0, 4, 1, 2).selectExpr("if(id = 3, null, array(id)) AS v")
    with pytest.raises(sc.CollectiveError) as caught:
        action(df)
    assert str(caught.value).startswith("Column 'v' holds null")
    assert re.search(r"\. \[IllegalArgumentException on rank 1 \(\S+\)\]$", str(caught.value))
    assert len(str(caught.value)) < 300
    assert caught.value.__context__ is None or caught.value.__suppress_context__
    assert "java.lang.IllegalArgumentException: Column" in caught.value.java_trace


def test_sparks_own_errors_stay_as_they_are(df):
    sc.all_reduce(df, "features")
    with pytest.raises(AnalysisException):
        df.select("nope").collect()


def test_other_errors_of_a_lazy_result_stay_as_they_are(df):
    failing = sc.all_reduce(df, "features").selectExpr("raise_error('no good')")
    with pytest.raises(Exception, match="no good") as caught:
        failing.collect()
    assert not isinstance(caught.value, sc.CollectiveError)


def test_a_query_from_elsewhere_gets_sparks_error_with_the_cause(spark):
    result = sc.all_reduce(spark.range(1).selectExpr("cast(null AS array<long>) AS v"), "v")
    with pytest.raises(Exception, match=r"rank \d \(\S+\) failed: \S+ Column 'v' holds null"):
        spark.range(1).crossJoin(result).collect()
