import numpy as np
import pytest

from spark_collectives import mc2

RANDOM = np.random.default_rng(2)
X = RANDOM.integers(-3, 4, (20, 5)).astype(float)
W = RANDOM.integers(-3, 4, (3, 5, 4)).astype(float)
B = RANDOM.integers(-3, 4, (3, 4)).astype(float)
GROUPS = np.arange(20) % 3


@pytest.fixture(scope="module")
def rows(spark):
    data = [(int(g), f"e{g}", x.tolist()) for g, x in zip(GROUPS, X)]
    return spark.createDataFrame(data, "group int, name string, x array<double>").cache()


def column(df, name):
    return np.array([row[name] for row in df.collect()])


def test_weights_as_one_array(rows):
    result = mc2.grouped_matmul(rows, np.asfortranarray(W), bias=B, ranks=3)
    assert result.dtypes[-1] == ("y", "array<double>")
    expected = np.einsum("rk,rkn->rn", X, W[GROUPS]) + B[GROUPS]
    np.testing.assert_array_equal(column(result, "y"), expected)


def test_weights_as_a_dict_on_a_mesh(rows):
    weights = {f"e{g}": w.astype(np.float32) for g, w in enumerate(W)}
    result = mc2.bmm_reduce_scatter_all_to_all(
        rows, weights, group_col="name", output_col="z", mesh=(2, 2), shard_type=1, dtype="bfloat16"
    )
    assert result.dtypes[-1] == ("z", "array<float>")
    np.testing.assert_array_equal(column(result, "z"), np.einsum("rk,rkn->rn", X, W[GROUPS]))


def test_one_matrix_of_several_transfers_is_group_0(spark):
    weight = RANDOM.integers(-3, 4, (1100, 1000))
    ones = spark.sql("SELECT 0 AS group, array_repeat(1, 1100) AS x")
    result = mc2.grouped_matmul(ones, weight, bias=np.ones(1000), dtype=np.float32)
    np.testing.assert_array_equal(result.first().y, weight.sum(0) + 1)


def test_gramian(rows):
    np.testing.assert_array_equal(column(mc2.gramian(rows, "x", ranks=2), "values"), X.T @ X)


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
        ({"mesh": 4}, TypeError, "expected a pair"),
    ],
)
def test_bad_arguments(rows, arguments, kind, message):
    with pytest.raises(kind, match=message):
        mc2.bmm_reduce_scatter_all_to_all(rows, **{"weights": W, **arguments})
