"""Operators that overlap matmul with communication, on DataFrames.

Results are lazy. Arguments that the functions share:

``dtype``
    float16, bfloat16, float32 or float64. By default float64 if the weights are doubles and the
    input is not floats, else float32. The output is doubles for float64, else floats.
``activation``
    none, relu, gelu, fast_gelu or silu. It is applied after the bias.
``layout``
    Where the weights lie: replicated (all on each executor, with no gang), by_group, split, or
    auto for the first of these that fits. With ``ranks`` or a ``mesh``, auto does not replicate.
``ranks``, ``mesh=(ep, tp)``
    By default one rank for each partition of the rows, up to the cluster's slots, and tp = 1.
``options``
    Overrides of the settings ``spark.collectives.<name>``.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Union

import numpy as np

from spark_collectives._arguments import frame, int32
from spark_collectives._calls import call, python_errors

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray
    from pyspark.ml.recommendation import ALSModel
    from pyspark.sql import DataFrame, SparkSession

    Parameters = Union[DataFrame, ArrayLike, Mapping[Any, ArrayLike]]

__all__ = [
    "bmm_reduce_scatter_all_to_all",
    "connected_components",
    "covariance",
    "gramian",
    "grouped_matmul",
    "moe",
    "nearest",
    "read_weights",
    "recommend",
    "similar_pairs",
    "to_numpy",
]

_DTYPES = {"array<float>": np.float32, "array<int>": np.int32, "array<bigint>": np.int64}


def grouped_matmul(
    rows: DataFrame,
    weights: Parameters,
    *,
    bias: Parameters | None = None,
    activation: str | None = None,
    group_col: str = "group",
    input_col: str = "x",
    output_col: str = "y",
    layout: str = "auto",
    ranks: int | None = None,
    dtype: DTypeLike | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """Adds the column ``y = activation(x @ weights[group] + bias[group])``.

    Groups may differ in size. Weights of one group need no group column.

    :param weights: a DataFrame ``(group, row, values)``; or arrays ``(inputs, outputs)`` as a dict
        by group, or as a list or a 3-D array for the groups 0, 1, ...; one matrix is group 0
    :param bias: a DataFrame ``(group, values)``, or vectors in the same forms
    """
    return call("grouped_matmul", **locals())


def bmm_reduce_scatter_all_to_all(
    rows: DataFrame,
    weights: Parameters,
    *,
    bias: Parameters | None = None,
    activation: str | None = None,
    group_col: str = "group",
    input_col: str = "x",
    output_col: str = "y",
    layout: str = "auto",
    mesh: tuple[int, int] | None = None,
    shard_type: int = 0,
    dtype: DTypeLike | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """Adds the same column as :func:`grouped_matmul`, by a method for many groups of one size.

    :param mesh: the groups are spread over ep sets of tp ranks, which share their weights
    :param shard_type: whether the tp ranks scatter columns (0) or rows (1)
    """
    return call("bmm_reduce_scatter_all_to_all", **locals())


def moe(
    rows: DataFrame,
    path: str | os.PathLike[str],
    prefix: str,
    *,
    top_k: int | None = None,
    normalize_top_k: bool | None = None,
    input_col: str = "x",
    output_col: str = "y",
    layout: str = "auto",
    mesh: tuple[int, int] | None = None,
    dtype: DTypeLike | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """Adds a column with the output of one Mixtral-style block of a Hugging Face checkpoint.

    :param path: a safetensors file, an index or a folder, on any Hadoop file system
    :param prefix: such as ``model.layers.0.block_sparse_moe``
    :param top_k: the experts for each token; by default from the checkpoint's config.json
    :param normalize_top_k: whether their shares add up to 1; by default from there, else true
    """
    return call("moe", **locals())


def gramian(
    df: DataFrame,
    column: str,
    *,
    ranks: int | None = None,
    dtype: DTypeLike | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """``X.T @ X`` of a vector column, as the rows ``(row, values)``; by default in float64."""
    return call("gramian", **locals())


def covariance(
    df: DataFrame,
    column: str,
    *,
    ranks: int | None = None,
    dtype: DTypeLike | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """``numpy.cov(X.T)`` of a vector column, as the rows ``(row, values)``."""
    return call("covariance", **locals())


def to_numpy(table: DataFrame) -> NDArray[Any]:
    """Collects a table ``(row, values)`` as a matrix. Its rows may come in any order."""
    if not {"row", "values"} <= set(frame(table, "table").columns):
        raise ValueError(f"The table has the columns {table.columns}; expected row and values.")
    dtype = _DTYPES.get(dict(table.dtypes)["values"], np.float64)
    rows: dict[int, NDArray[Any]] = {}
    with python_errors(table.sparkSession):
        for number, values in table.select("row", "values").toLocalIterator():
            if number in rows:
                raise ValueError(f"The table has row {number} twice; expected each once.")
            if values is None or (isinstance(values, list) and None in values):
                raise ValueError(f"Row {number} holds null; expected numbers.")
            rows[number] = np.array(values if isinstance(values, list) else values.toArray(), dtype)
    for number in range(len(rows)):
        if number not in rows:
            raise ValueError(f"The table has no row {number}; expected 0 to {len(rows) - 1}.")
        if len(rows[number]) != len(rows[0]):
            raise ValueError(
                f"Row {number} has {len(rows[number])} values; expected {len(rows[0])}, as row 0."
            )
    return np.array([rows[number] for number in range(len(rows))] or np.empty((0, 0)), dtype)


def nearest(
    queries: DataFrame,
    items: DataFrame,
    *,
    k: int | None = 10,
    metric: str = "l2",
    threshold: float | None = None,
    on: str | Sequence[str] | None = None,
    exclude_col: str | None = None,
    id_col: str = "id",
    suffixes: tuple[str, str] | None = None,
    query_col: str = "q",
    item_col: str = "v",
    score_col: str = "score",
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """Each query with its k nearest items, best first: the columns of both, and the score.

    The result is that of a float64 search over all pairs. Ties go to the earlier item.

    :param k: from 1 to 100,000, of the items that the conditions leave. None keeps all that are
        within the threshold
    :param metric: l2 (the distance), or cosine or dot (similarities)
    :param threshold: the greatest distance, or the least similarity
    :param on: columns of both tables in which an item must equal its query; null matches nothing
    :param exclude_col: the queries' column with an id, or an array of ids, of items to leave out
    :param id_col: the items' column that ``exclude_col`` refers to
    :param suffixes: are appended to the queries' and the items' columns of the same name
    :param ranks: shares the items among a gang of that size, even if they fit on one executor
    """
    if k is None and threshold is None:
        raise ValueError("k and threshold are None, so every pair would match; expected one.")
    return call("nearest", **locals())


def similar_pairs(
    df: DataFrame,
    column: str,
    *,
    threshold: float,
    id_col: str = "id",
    metric: str = "l2",
    on: str | Sequence[str] | None = None,
    score_col: str = "score",
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """Each pair of rows within the threshold, once: ``id_a``, the higher ``id_b``, and the score.

    The other arguments are those of :func:`nearest`, and the search is as exact.
    """
    return call("similar_pairs", **locals())


def connected_components(
    pairs: DataFrame,
    *,
    a_col: str = "id_a",
    b_col: str = "id_b",
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """Each ``id`` of the pairs with its ``component``: the lowest id that a chain links it to."""
    return call("connected_components", **locals())


def recommend(
    model: ALSModel,
    k: int = 10,
    *,
    exclude: DataFrame | None = None,
    users: DataFrame | None = None,
    items: DataFrame | None = None,
    ranks: int | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """Each user's k best items, in the form of ``model.recommendForAllUsers(k)``.

    The tables name users and items by the model's ``userCol`` and ``itemCol``.

    :param exclude: pairs to leave out, such as the ratings
    :param users: the only users that get recommendations
    :param items: the only items that are recommended
    """
    if not hasattr(type(model), "userFactors"):
        raise TypeError(f"model is a {type(model).__name__}; expected an ALSModel.")
    tables = {"exclude": exclude, "users": users, "items": items}
    return call(
        "recommend",
        user_factors=model.userFactors,
        item_factors=model.itemFactors,
        user_col=model.getUserCol(),
        item_col=model.getItemCol(),
        k=int32(k, "k"),
        ranks=ranks,
        options=options,
        **{name: table for name, table in tables.items() if table is not None},
    )


def read_weights(spark: SparkSession, path: str | os.PathLike[str], pattern: str) -> DataFrame:
    """Reads safetensors matrices as weights, transposing ``[out, in]``, or vectors as biases.

    :param pattern: a tensor's name, in which ``{group}`` stands for one part without dots;
        without it the one tensor is group 0
    """
    return call("read_weights", **locals())
