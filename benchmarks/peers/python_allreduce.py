"""all_reduce in a Python gang, beside Gloo and mpi4py. The arguments name the cases."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jobs
import numpy as np
from numpy.typing import NDArray
from pyspark.sql import SparkSession

import spark_collectives as collectives
from spark_collectives import Communicator, Rows

KIB, MIB = 1 << 10, 1 << 20
ORDINARY = [8, 4 * KIB, 64 * KIB, MIB, 16 * MIB, 128 * MIB]
ALLOCATED = [MIB, 4 * MIB, 16 * MIB, 128 * MIB]
TURNS = 5


def median_seconds(
    rank: int, data: NDArray[Any], all_reduce: Callable[[], object], slowest: Callable[[Any], Any]
) -> float:
    """Times one call. ``slowest`` gives the maximum over both ranks, and so is a barrier too."""
    calls = 10 if data.nbytes < MIB else 1
    samples = int(np.clip(200 * MIB // data.nbytes, 3, 200 // calls))
    pattern = np.resize(np.arange(7, dtype=np.float32), data.size)
    expected = (2 * pattern + 1) * 2 ** (calls - 1)
    seconds = []
    for _ in range(samples + samples // 2):
        np.add(pattern, rank, out=data)
        slowest(0.0)
        started = time.perf_counter()
        for _ in range(calls):
            all_reduce()
        seconds.append(slowest(time.perf_counter() - started) / calls)
        if not np.array_equal(data, expected):
            raise RuntimeError("A sum is wrong.")
    return float(statistics.median(seconds[-samples:]))


def ours(comm: Communicator, data: NDArray[Any]) -> float:
    return median_seconds(comm.rank, data, lambda: comm.all_reduce(data), comm.max)


def on_gloo(rank: int, data: NDArray[Any]) -> float:
    import torch
    import torch.distributed as dist

    def slowest(seconds: float) -> float:
        both = torch.tensor([seconds], dtype=torch.float64)
        dist.all_reduce(both, dist.ReduceOp.MAX)
        return float(both)

    tensor = torch.from_numpy(data)
    return median_seconds(rank, data, lambda: dist.all_reduce(tensor), slowest)


def on_mpi() -> None:
    """Runs as one of mpirun's ranks, and prints the seconds for each size."""
    from mpi4py import MPI

    world = MPI.COMM_WORLD

    def measure(data: NDArray[Any]) -> float:
        return median_seconds(
            world.rank,
            data,
            lambda: world.Allreduce(MPI.IN_PLACE, data),
            lambda seconds: world.allreduce(seconds, MPI.MAX),
        )

    seconds = [measure(np.empty(size // 4, np.float32)) for size in ALLOCATED]
    if world.rank == 0:
        print(json.dumps(seconds))


def show(work: str, sizes: Sequence[int], peer: str, turns: list[Any]) -> None:
    """Prints a row a size. ``turns`` has seconds by turn, side and size; turn 0 only warms up."""
    for size, (mine, theirs) in zip(sizes, np.transpose(turns[1:], (2, 1, 0))):
        unit, name = max(each for each in [(1, "B"), (KIB, "KiB"), (MIB, "MiB")] if each[0] <= size)
        own, other, ratios = np.median(mine), np.median(theirs), theirs / mine
        print(
            f"| {work}, {size // unit} {name} | {own * 1e6:,.0f} µs | {peer}"
            f" | {other * 1e6:,.0f} µs"
            f" | {other / own:.2f} ({ratios.min():.2f} to {ratios.max():.2f}) |",
            flush=True,
        )


def ordinary(spark: SparkSession) -> None:
    """Gloo runs in the same two workers, on the same arrays."""

    def turns(comm: Communicator, rows: Rows) -> list[Any]:
        import torch.distributed as dist

        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        dist.init_process_group("gloo", f"file://{folder}/meeting", rank=comm.rank, world_size=2)
        arrays = [np.empty(size // 4, np.float32) for size in ORDINARY]
        found = [
            np.transpose([(ours(comm, data), on_gloo(comm.rank, data)) for data in arrays])
            for _ in range(1 + TURNS)
        ]
        dist.destroy_process_group()
        return found

    with tempfile.TemporaryDirectory() as folder:
        found = collectives.run(spark.range(0, 2, 1, 2), turns)
    show("`all_reduce`, ordinary array", ORDINARY, "Gloo", found)


def allocated(spark: SparkSession) -> None:
    def turn(comm: Communicator, rows: Rows) -> list[float]:
        return [ours(comm, comm.allocate(size // 4, np.float32)) for size in ALLOCATED]

    mpirun = [str(Path(sys.executable).with_name("mpirun")), "--allow-run-as-root", "-n", "2"]
    mpirun += "--mca pml ob1 --mca btl sm,self".split()
    found = [
        [
            collectives.run(spark.range(0, 2, 1, 2), turn),
            json.loads(subprocess.check_output([*mpirun, sys.executable, __file__, "--mpi"])),
        ]
        for _ in range(1 + TURNS)
    ]
    show("`all_reduce`, allocated array", ALLOCATED, "mpi4py", found)


CASES = {"ordinary": ordinary, "allocated": allocated}

if __name__ == "__main__":
    if sys.argv[1:] == ["--mpi"]:
        on_mpi()
    else:
        with jobs.session() as session:
            for case in sys.argv[1:] or CASES:
                CASES[case](session)
