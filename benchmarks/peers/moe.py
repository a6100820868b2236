"""Mc2.moe beside Hugging Face's Mixtral block in mapInArrow, in float32 on both sides."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jobs
import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from safetensors.torch import load_file, save_file

from spark_collectives import mc2

HIDDEN, INNER, EXPERTS, TOP_K, TOKENS = 1024, 3584, 8, 2, 50_000


def write_checkpoint(path: str) -> None:
    def matrix(rows: int, columns: int) -> Any:
        return torch.randn(rows, columns) / columns**0.5

    torch.manual_seed(1)
    tensors = {"moe.gate.weight": matrix(EXPERTS, HIDDEN)}
    for e in range(EXPERTS):
        tensors[f"moe.experts.{e}.w1.weight"] = matrix(INNER, HIDDEN)
        tensors[f"moe.experts.{e}.w3.weight"] = matrix(INNER, HIDDEN)
        tensors[f"moe.experts.{e}.w2.weight"] = matrix(HIDDEN, INNER)
    save_file(tensors, path)


def load_block(path: str) -> Any:
    """Each Python worker loads the whole block once, and keeps it from job to job."""
    cache = vars(sys.modules["torch"])
    if "benchmark_block" not in cache:
        from transformers.models.mixtral import modeling_mixtral as mixtral

        torch.set_num_threads(1)
        config = mixtral.MixtralConfig(
            hidden_size=HIDDEN,
            intermediate_size=INNER,
            num_local_experts=EXPERTS,
            num_experts_per_tok=TOP_K,
        )
        block = mixtral.MixtralSparseMoeBlock(config).eval()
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
        cache["benchmark_block"] = block
    return cache["benchmark_block"]


def with_transformers(rows: DataFrame, path: str) -> DataFrame:
    def apply(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            tokens = torch.from_dlpack(batch["x"].flatten().to_numpy()).view(1, -1, HIDDEN)
            with torch.inference_mode():
                y = load_block(path)(tokens).numpy().ravel()
            yield pa.record_batch(
                {"id": batch["id"], "y": pa.ListArray.from_arrays(batch["x"].offsets, y)}
            )

    untyped: Any = rows
    result: DataFrame = untyped.mapInArrow(apply, "id long, y array<float>")
    return result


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


def main(path: str) -> None:
    write_checkpoint(path)
    with jobs.session() as spark:
        rows = jobs.random_rows(spark, TOKENS, HIDDEN)
        expected = by_definition(jobs.sampled(rows, "x", TOKENS), path)

        def timed(call: Callable[[], DataFrame]) -> jobs.Contender:
            return lambda: {
                "": jobs.seconds(lambda: jobs.check(jobs.sampled(call(), "y", TOKENS), expected))
            }

        work = f"`moe`, hidden {HIDDEN:,}, inner {INNER:,}, top 2 of 8, {TOKENS:,} rows"
        jobs.compare(
            {work: timed(lambda: mc2.moe(rows, path, "moe", top_k=TOP_K))},
            "Hugging Face's block in `mapInArrow`",
            timed(lambda: with_transformers(rows, path)),
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(str(Path(folder) / "model.safetensors"))
