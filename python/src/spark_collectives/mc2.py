"""Operators that overlap matmul with communication, on DataFrames.

Results are lazy. Arguments that the functions share:

``dtype``
    float16, bfloat16, float32 or float64. By default float64 if the weights are doubles and the
    input is not floats, else float32. The output is doubles for float64, else floats.
``ranks``, ``mesh=(ep, tp)``
    By default one rank for each partition of the rows, up to the cluster's slots, and tp = 1.
``options``
    Overrides of the settings ``spark.collectives.<name>``.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from spark_collectives._arrays import java_parameters
from spark_collectives._jvm import bridge, configured, java_frame, python_frame, text, whole

if TYPE_CHECKING:
    from numpy.typing import DTypeLike
    from pyspark.sql import DataFrame, SparkSession

    from spark_collectives._arrays import Parameters

__all__ = ["bmm_reduce_scatter_all_to_all", "gramian", "grouped_matmul", "moe", "read_weights"]


def grouped_matmul(
    rows: DataFrame,
    weights: Parameters,
    *,
    bias: Parameters | None = None,
    group_col: str = "group",
    input_col: str = "x",
    output_col: str = "y",
    ranks: int | None = None,
    dtype: DTypeLike | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """Adds the column ``y = x @ weights[group] + bias[group]``. Groups may differ in size.

    :param weights: a DataFrame ``(group, row, values)``; or arrays ``(inputs, outputs)`` as a dict
        by group, or as a list or a 3-D array for the groups 0, 1, ...; one matrix is group 0
    :param bias: a DataFrame ``(group, values)``, or vectors in the same forms
    """
    java = java_frame(rows, "rows")
    spark = rows.sparkSession
    with bridge(spark) as jvm:
        builder = jvm.groupedMatMul(java_parameters(jvm, spark, weights, "weights"))
        builder = _columns(_biased(builder, jvm, spark, bias), input_col, output_col)
        builder = configured(builder.groupCol(text(group_col, "group_col")), ranks, options)
        return python_frame(_typed(builder, jvm, dtype).transform(java), spark)


def bmm_reduce_scatter_all_to_all(
    rows: DataFrame,
    weights: Parameters,
    *,
    bias: Parameters | None = None,
    group_col: str = "group",
    input_col: str = "x",
    output_col: str = "y",
    mesh: tuple[int, int] | None = None,
    shard_type: int = 0,
    dtype: DTypeLike | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """The same result as :func:`grouped_matmul`, for many groups of one size.

    :param mesh: the groups are spread over ep sets of tp ranks, which share their weights
    :param shard_type: whether the tp ranks scatter columns (0) or rows (1)
    """
    java = java_frame(rows, "rows")
    spark = rows.sparkSession
    with bridge(spark) as jvm:
        builder = jvm.batchMatMul(java_parameters(jvm, spark, weights, "weights"))
        builder = _meshed(builder, mesh).shardType(whole(shard_type, "shard_type"))
        builder = _columns(_biased(builder, jvm, spark, bias), input_col, output_col)
        builder = configured(builder.groupCol(text(group_col, "group_col")), None, options)
        return python_frame(_typed(builder, jvm, dtype).transform(java), spark)


def moe(
    rows: DataFrame,
    path: str | os.PathLike[str],
    prefix: str,
    *,
    top_k: int | None = None,
    normalize_top_k: bool | None = None,
    input_col: str = "x",
    output_col: str = "y",
    mesh: tuple[int, int] | None = None,
    dtype: DTypeLike | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """Adds the result of one Mixtral-style block of a Hugging Face checkpoint.

    :param path: a safetensors file, an index or a folder, on any Hadoop file system
    :param prefix: such as ``model.layers.0.block_sparse_moe``
    :param top_k: the experts for each token; by default from the checkpoint's config.json
    :param normalize_top_k: whether their shares add up to 1; by default from there, else true
    """
    java = java_frame(rows, "rows")
    with bridge(rows.sparkSession) as jvm:
        builder = _meshed(jvm.moe(os.fspath(path), text(prefix, "prefix")), mesh)
        if top_k is not None:
            builder = builder.topK(whole(top_k, "top_k"))
        if normalize_top_k is not None:
            builder = builder.normalizeTopK(bool(normalize_top_k))
        builder = configured(_columns(builder, input_col, output_col), None, options)
        return python_frame(_typed(builder, jvm, dtype).transform(java), rows.sparkSession)


def gramian(
    df: DataFrame,
    column: str,
    *,
    ranks: int | None = None,
    dtype: DTypeLike | None = None,
    options: Mapping[str, object] | None = None,
) -> DataFrame:
    """``X.T @ X`` of a vector column, as the rows ``(row, values)``; by default in float64."""
    java = java_frame(df, "df")
    with bridge(df.sparkSession) as jvm:
        builder = configured(jvm.gramian(text(column, "column")), ranks, options)
        return python_frame(_typed(builder, jvm, dtype).transform(java), df.sparkSession)


def read_weights(spark: SparkSession, path: str | os.PathLike[str], pattern: str) -> DataFrame:
    """Reads safetensors matrices as weights, transposing ``[out, in]``, or vectors as biases.

    :param pattern: a tensor's name, in which ``{group}`` stands for one part without dots;
        without it the one tensor is group 0
    """
    with bridge(spark) as jvm:
        java = jvm.readWeights(spark._jsparkSession, os.fspath(path), text(pattern, "pattern"))
        return python_frame(java, spark)


def _columns(builder: Any, input_col: str, output_col: str) -> Any:
    return builder.inputCol(text(input_col, "input_col")).outputCol(text(output_col, "output_col"))


def _biased(builder: Any, jvm: Any, spark: SparkSession, bias: Parameters | None) -> Any:
    return builder if bias is None else builder.bias(java_parameters(jvm, spark, bias, "bias"))


def _meshed(builder: Any, mesh: tuple[int, int] | None) -> Any:
    if mesh is None:
        return builder
    if np.shape(mesh) != (2,):
        raise TypeError(f"mesh is {mesh!r}; expected a pair (ep, tp).")
    return builder.mesh(whole(mesh[0], "ep"), whole(mesh[1], "tp"))


def _typed(builder: Any, jvm: Any, dtype: DTypeLike | None) -> Any:
    if dtype is None:
        return builder
    name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    return builder.elementType(jvm.elementType(name))
