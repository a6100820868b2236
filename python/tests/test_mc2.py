import re

import numpy as np
import pytest

import spark_collectives as sc
from spark_collectives import mc2

RANDOM = np.random.default_rng(2)
X = RANDOM.integers(-3, 4, (20, 5)).astype(float)
W = RANDOM.integers(-3, 4, (3, 5, 4)).astype(float)
B = RANDOM.integers(-3, 4, (3, 4)).astype(float)
GROUPS = np.arange(20) % 3
PRODUCTS = np.einsum("rk,rkn->rn", X, W[GROUPS])


@pytest.fixture(scope="module")
def rows(spark):
    data = [(int(g), f"e{g}", x.tolist()) for g, x in zip(GROUPS, X)]
    return spark.createDataFrame(data, "group int, name string, x array<double>").cache()


def column(df, name):
    return np.array([row[name] for row in df.collect()])


def test_weights_as_one_array(rows):
    result = mc2.grouped_matmul(rows, np.asfortranarray(W), bias=B, ranks=3)
    assert result.dtypes[-1] == ("y", "array<double>")
    expected = PRODUCTS + B[GROUPS]
    np.testing.assert_array_equal(column(result, "y"), expected)


def test_weights_as_a_dict_on_a_mesh(rows):
    weights = {f"e{g}": w.astype(np.float32) for g, w in enumerate(W)}
    result = mc2.bmm_reduce_scatter_all_to_all(
        rows, weights, group_col="name", output_col="z", mesh=(2, 2), shard_type=1, dtype="bfloat16"
    )
    assert result.dtypes[-1] == ("z", "array<float>")
    np.testing.assert_array_equal(column(result, "z"), PRODUCTS)


@pytest.mark.parametrize("layout", ["replicated", "by_group", "split"])
def test_layouts_and_an_activation(rows, layout, capsys):
    result = mc2.grouped_matmul(rows, W, bias=B, activation="relu", layout=layout)
    np.testing.assert_array_equal(column(result, "y"), np.maximum(PRODUCTS + B[GROUPS], 0))
    result.explain()
    assert f"layout={layout.upper()}" in capsys.readouterr().out


def test_one_matrix_of_several_transfers_needs_no_group(spark):
    weight = RANDOM.integers(-3, 4, (4200, 1000))
    x = np.arange(4200) % 7
    one = spark.sql("SELECT transform(sequence(0, 4199), i -> i % 7) AS x")
    result = mc2.grouped_matmul(one, weight, bias=np.ones(1000), dtype=np.float32)
    np.testing.assert_array_equal(result.first().y, x @ weight + 1)


def test_arrays_are_copied_at_the_call_with_their_nans(spark):
    weight = np.array([[1, np.nan, np.inf]], ">f4")
    result = mc2.grouped_matmul(spark.sql("SELECT array(2) AS x"), weight)
    weight[:] = 0
    assert result.dtypes[-1] == ("y", "array<float>")
    np.testing.assert_array_equal(result.first().y, [2, np.nan, np.inf])


def test_the_inputs_columns_still_resolve(rows):
    first = mc2.grouped_matmul(rows, W)
    second = mc2.grouped_matmul(first, np.ones((3, 4, 1)), input_col="y", output_col="z")
    found = second.where(rows.group == 1).select(rows.name, first.y, second.z).collect()
    assert found == [("e1", y.tolist(), [y.sum()]) for y in PRODUCTS[GROUPS == 1]]


def test_names_need_no_quoting(spark):
    name = "it's {a} :p0 \\n $x ${env:HOME}"
    rows = spark.sql("SELECT array(2) AS x")
    assert mc2.grouped_matmul(rows, [[3]], output_col=name).first()[name] == [6]


def test_a_cached_result_is_found_again(rows, capsys):
    result = mc2.grouped_matmul(rows.selectExpr("group", "x"), W, ranks=2).cache()
    np.testing.assert_array_equal(column(result, "y"), PRODUCTS)
    result.select("y").explain()
    assert re.search(
        r"^(\W*|.*\n\W*)InMemoryTableScan \[y#", capsys.readouterr().out.split("\n", 1)[1]
    )
    result.unpersist()


def test_a_stream(spark, rows, tmp_path):
    rows.write.parquet(str(tmp_path / "in"))
    stream = spark.readStream.schema(rows.schema).parquet(str(tmp_path / "in"))
    writer = mc2.grouped_matmul(stream, W).writeStream.trigger(availableNow=True)
    writer = writer.option("checkpointLocation", str(tmp_path / "state"))
    writer.start(str(tmp_path / "out")).awaitTermination()
    found = column(spark.read.parquet(str(tmp_path / "out")), "y")
    assert sorted(found.tolist()) == sorted(PRODUCTS.tolist())


def test_sql_after_register(spark, rows):
    sc.register(spark)
    found = spark.sql("SELECT * FROM gramian(TABLE({rows}), 'x')", rows=rows)
    np.testing.assert_array_equal(column(found, "values"), X.T @ X)


def test_a_bad_table_of_weights_is_refused_at_the_call(spark, rows):
    twice = spark.sql("SELECT 0 AS row, array(1.0d) AS values FROM range(2)")
    with pytest.raises(
        ValueError, match=r"^weights has row 0 of group 0 twice; expected it once.$"
    ):
        mc2.grouped_matmul(rows, twice)


@pytest.mark.parametrize(("layout", "where"), [("replicated", "partition"), ("split", "rank")])
def test_a_bad_row_gives_a_short_error(rows, layout, where):
    result = mc2.grouped_matmul(rows, W[:2], layout=layout)
    with pytest.raises(sc.CollectiveError) as caught:
        result.collect()
    line = rf"Column 'group' holds .*2.*\. \[IllegalArgumentException on {where} \d \(\S+\)\]"
    assert re.fullmatch(line, str(caught.value))
    assert "java.lang.IllegalArgumentException: Column" in caught.value.java_trace


def test_gramian(rows):
    np.testing.assert_array_equal(column(mc2.gramian(rows, "x", ranks=2), "values"), X.T @ X)


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_a_gramian_of_cached_partitions(classic, ranks):
    rows = classic.range(0, 70, 1, 7).selectExpr("array(1d, id, id % 3) AS x").cache()
    assert rows.count() == 70
    x = np.array([[1, i, i % 3] for i in range(70)])
    found = mc2.gramian(rows, "x", ranks=ranks)
    np.testing.assert_array_equal(mc2.to_numpy(found), x.T @ x)
    rows.unpersist()


def test_the_digits_through_moe_and_a_read_head(spark, root):
    digits = root / "examples/src/main/resources/digits"
    model = digits / "digits-moe.safetensors"
    pixels = np.loadtxt(digits / "digits.csv", delimiter=",", skiprows=1)[:, 1:] / 16
    rows = spark.createDataFrame([(0, x) for x in pixels.tolist()], "group int, x array<float>")
    result = mc2.grouped_matmul(
        mc2.moe(rows, model, "moe", top_k=2, normalize_top_k=True, mesh=(2, 2), output_col="h"),
        mc2.read_weights(spark, model, "head.weight"),
        bias=mc2.read_weights(spark, model, "head.bias"),
        input_col="h",
    )
    expected = np.loadtxt(digits / "digits-moe-logits.csv", delimiter=",")
    np.testing.assert_allclose(column(result, "y"), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"weights": np.ones(3)}, ValueError, r"shape \(3,\); expected .* \(inputs, outputs\)"),
        ({"weights": W * 1j}, ValueError, "complex128"),
        ({"weights": "model.safetensors"}, TypeError, "expected a DataFrame"),
        ({"weights": {0: W[0], "0": W[0]}}, ValueError, "group 0 twice"),
        ({"bias": B[:2]}, ValueError, "biases lacks group 2"),
        ({"dtype": "int8"}, ValueError, "dtype is 'int8'"),
        ({"weights": {}}, ValueError, "weights is empty"),
        ({"activation": "tanh"}, ValueError, "activation is 'tanh'; expected none, gelu"),
        ({"layout": "ring"}, ValueError, "layout is 'ring'; expected auto, replicated"),
        ({"group_col": "nope"}, ValueError, "group_col is 'nope'"),
        ({"mesh": 4}, TypeError, "expected a pair"),
    ],
)
def test_bad_arguments(rows, arguments, kind, message):
    with pytest.raises(kind, match=message):
        mc2.bmm_reduce_scatter_all_to_all(rows, **{"weights": W, **arguments})
