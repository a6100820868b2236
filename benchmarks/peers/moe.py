"""Mc2.moe beside Hugging Face's Mixtral block in a pandas UDF, in turns on the same executors.

Prints our median and then the peer's.
"""

from __future__ import annotations

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.functions import pandas_udf
from safetensors.torch import load_file, save_file

import spark_collectives
from spark_collectives import mc2

HIDDEN, INNER, EXPERTS, TOP_K, TOKENS = 1024, 3584, 8, 2, 50_000


def write_checkpoint(path: str) -> None:
    def matrix(rows: int, columns: int) -> Any:
        return (torch.randn(rows, columns) / columns**0.5).bfloat16()

    torch.manual_seed(1)
    tensors = {"moe.gate.weight": matrix(EXPERTS, HIDDEN)}
    for e in range(EXPERTS):
        tensors[f"moe.experts.{e}.w1.weight"] = matrix(INNER, HIDDEN)
        tensors[f"moe.experts.{e}.w3.weight"] = matrix(INNER, HIDDEN)
        tensors[f"moe.experts.{e}.w2.weight"] = matrix(HIDDEN, INNER)
    save_file(tensors, path)


def load_block(path: str) -> Any:
    """Each Python worker loads the whole block once, and keeps it from job to job."""
    kept = vars(sys.modules["torch"])
    if "benchmark_block" not in kept:
        from transformers.models.mixtral import modeling_mixtral as mixtral

        torch.set_num_threads(1)
        config = mixtral.MixtralConfig(
            hidden_size=HIDDEN,
            intermediate_size=INNER,
            num_local_experts=EXPERTS,
            num_experts_per_tok=TOP_K,
        )
        block = mixtral.MixtralSparseMoeBlock(config).bfloat16().eval()
        tensors = load_file(path)
        w1, w2, w3 = (
            torch.stack([tensors[f"moe.experts.{e}.w{i}.weight"] for e in range(EXPERTS)])
            for i in (1, 2, 3)
        )
        block.load_state_dict(
            {
                "gate.weight": tensors["moe.gate.weight"],
                "experts.gate_up_proj": torch.cat([w1, w3], dim=1),
                "experts.down_proj": w2,
            }
        )
        kept["benchmark_block"] = block
    return kept["benchmark_block"]


def in_pandas_udf(rows: DataFrame, path: str) -> DataFrame:
    def apply(x: pd.Series) -> pd.Series:
        with torch.inference_mode():
            tokens = torch.from_numpy(np.stack(x.to_numpy())).bfloat16()
            return pd.Series(list(load_block(path)(tokens[None])[0].float().numpy()))

    untyped: Any = pandas_udf
    return rows.withColumn("y", untyped(apply, "array<float>")("x"))


def by_definition(tokens: NDArray[Any], path: str) -> NDArray[Any]:
    tensors = {name: each.double().numpy() for name, each in load_file(path).items()}
    scores = np.exp(tokens @ tensors["moe.gate.weight"].T)
    scores[scores < np.sort(scores)[:, [-TOP_K]]] = 0
    result = np.zeros_like(tokens)
    for e, share in enumerate((scores / scores.sum(1, keepdims=True)).T):
        w1, w2, w3 = (tensors[f"moe.experts.{e}.w{i}.weight"] for i in (1, 2, 3))
        gate = tokens @ w1.T
        result += share[:, None] * ((gate / (1 + np.exp(-gate)) * (tokens @ w3.T)) @ w2.T)
    return result


def timed(job: Callable[[], DataFrame], expected: NDArray[Any]) -> float:
    started = time.perf_counter()
    sample = "array_sort(collect_list(if(id % 1000 = 0, struct(id, y), null)))"
    count, found = job().selectExpr("count(y[0])", sample).collect()[0]
    seconds = time.perf_counter() - started
    errors = np.linalg.norm(np.array([row.y for row in found]) - expected, axis=1)
    # The median, because the peer routes in bfloat16 and so chooses otherwise in close cases.
    if count != TOKENS or np.median(errors / np.linalg.norm(expected, axis=1)) > 0.02:
        raise SystemExit("A block gave a wrong result.")
    return seconds


def main(path: str) -> None:
    write_checkpoint(path)
    spark = (
        SparkSession.builder.master("local-cluster[2,1,4096]")
        .config("spark.executor.memory", "4g")
        .config("spark.jars", spark_collectives.jar_path())
        .config("spark.ui.enabled", "false")
        .getOrCreate()
    )
    token = f"transform(sequence(1, {HIDDEN}), i -> float(hash(id, i) / 1.24e9)) AS x"
    rows = spark.range(0, TOKENS, 1, 2).selectExpr("id", token).cache()
    sample = np.array([row.x for row in rows.where("id % 1000 = 0").collect()])
    expected = by_definition(sample, path)
    jobs: list[Callable[[], DataFrame]] = [
        lambda: mc2.moe(rows, path, "moe", top_k=TOP_K, mesh=(2, 1), dtype="bfloat16"),
        lambda: in_pandas_udf(rows, path),
    ]
    rounds = [[timed(job, expected) for job in jobs] for _ in range(4)]
    spark.stop()
    for seconds in zip(*rounds[1:]):
        print("\nseconds", statistics.median(seconds))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(str(Path(folder) / "model.safetensors"))
