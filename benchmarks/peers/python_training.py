"""Training in a Python gang, beside what a user would do instead. The arguments name the cases."""

from __future__ import annotations

import os
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import jobs
import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from pyspark.ml.linalg import SparseVector
from pyspark.sql import SparkSession

import spark_collectives as collectives
from spark_collectives import Communicator, Rows

Array = NDArray[Any]
Times = dict[str, float]


def agreeing(
    *sides: Callable[[], tuple[Times, Array]], within: float = 1e-4
) -> list[jobs.Contender]:
    """Wraps sides that give times and a model, and checks that all models equal the first."""
    first: list[Array] = []

    def checked(side: Callable[[], tuple[Times, Array]]) -> Times:
        times, model = side()
        first.append(first.pop() if first else model)
        jobs.require(np.any(model))
        jobs.check(model, first[0], within)
        return times

    return [partial(checked, side) for side in sides]


def descent(spark: SparkSession) -> None:
    count, width, entries, steps = 100_000, 1_000_000, 20, 100

    def draw(ids: Iterable[int]) -> Iterator[tuple[float, SparseVector]]:
        for each in ids:
            random = np.random.default_rng(each)
            indices = np.unique(random.integers(width, size=entries))
            yield float(each % 2), SparseVector(width, indices, random.normal(size=len(indices)))

    def gradient(x: Any, y: Array, weights: Array) -> Any:
        return x.T @ (1 / (1 + np.exp(-(x @ weights))) - y)

    def descend(total_gradient: Callable[[Array], Array]) -> Array:
        weights = np.zeros(width)
        for _ in range(steps):
            weights -= 0.01 * total_gradient(weights)
        return weights

    def train(comm: Communicator, rows: Rows) -> Array:
        x, y = rows.to_scipy("features"), rows.to_numpy("label")
        return descend(lambda weights: comm.all_reduce(gradient(x, y, weights)))

    def as_block(rows: Iterable[Any]) -> Iterator[tuple[Any, Array]]:
        labels, vectors = zip(*rows)
        starts = np.cumsum([0, *(len(each.indices) for each in vectors)])
        values = np.concatenate([each.values for each in vectors])
        indices = np.concatenate([each.indices for each in vectors])
        x = scipy.sparse.csr_matrix((values, indices, starts), (len(labels), width))
        yield x, np.array(labels)

    def on_spark() -> Array:
        """Descends with one cached matrix for each executor, which makes the fewest gradients."""
        blocks: Any = df.rdd.coalesce(2).mapPartitions(as_block).cache()

        def total_gradient(weights: Array) -> Any:
            shared = spark.sparkContext.broadcast(weights)
            total = blocks.treeAggregate(
                0.0,
                lambda so_far, block: so_far + gradient(block[0], block[1], shared.value),
                np.add,
            )
            shared.destroy()
            return total

        weights = descend(total_gradient)
        blocks.unpersist()
        return weights

    def timed(job: Callable[[], Array]) -> tuple[Times, Array]:
        started = time.perf_counter()
        weights = job()
        return {"": time.perf_counter() - started}, weights

    drawn = spark.sparkContext.range(count, numSlices=jobs.PARTITIONS).mapPartitions(draw)
    df = spark.createDataFrame(drawn, ["label", "features"]).cache()
    df.count()
    ours, peer = agreeing(
        lambda: timed(lambda: collectives.run(df, train)), lambda: timed(on_spark)
    )
    work = f"{steps} steps of gradient descent, {width:,} weights, {count:,} rows"
    jobs.compare({work: ours}, "`treeAggregate` and a broadcast", peer)


def torch_steps(widths: list[int], steps: int) -> tuple[list[float], Array]:
    """Trains in the current process group. Gives each step's end time, and the last layer."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    layers = [nn.Linear(*pair) for pair in zip(widths, widths[1:])]
    network = nn.Sequential(*(part for layer in layers for part in (nn.ReLU(), layer)))
    model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    torch.manual_seed(torch.distributed.get_rank())
    ends = []
    for _ in range(steps):
        optimizer.zero_grad()
        x, y = torch.randn(32, widths[0]), torch.randint(widths[-1], (32,))
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
        ends.append(time.time())
    return ends, layers[-1].weight.detach().numpy()


@contextmanager
def on_gloo(*meeting: str, **place: int) -> Iterator[None]:
    import torch.distributed as dist

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", *meeting, **place)
    yield
    dist.destroy_process_group()


def on_gang(comm: Communicator) -> Any:
    from spark_collectives.torch import process_group

    return process_group(comm)


def start(spark: SparkSession) -> None:
    """Times a call until its first step ends. Only a session's first gang imports PyTorch."""
    from pyspark.ml.torch.distributor import TorchDistributor

    def first_step(group: Any) -> tuple[list[float], Array]:
        with group:
            return torch_steps([64, 10], 1)

    def timed(job: Callable[[], Any]) -> tuple[Times, Array]:
        called = time.time()
        ends, model = job()
        return {"": ends[0] - called}, model

    df = spark.range(0, 2, 1, 2)
    distributor = TorchDistributor(2, local_mode=False, use_gpu=False)
    ours, peer = agreeing(
        lambda: timed(lambda: collectives.run(df, lambda comm, _: first_step(on_gang(comm)))),
        lambda: timed(lambda: distributor.run(lambda: first_step(on_gloo()))),
    )
    # This job starts Spark's Python daemons, so that neither side pays for them.
    df.rdd.count()
    own, other = ours()[""], peer()[""]
    print(f"| first step, first call | {own:.2f} s | TorchDistributor | {other:.2f} s", end="")
    print(f" | {other / own:.2f} |")
    jobs.compare({"first step, later calls": ours}, "TorchDistributor", peer)


def ddp(spark: SparkSession) -> None:
    """Gloo runs in the same two workers. Two more steps come first, and are not timed."""
    steps = 15

    def side(group: Callable[[Communicator, str], Any]) -> tuple[Times, Array]:
        def train(comm: Communicator, rows: Rows) -> tuple[Times, Array]:
            with group(comm, f"file://{folder}/meeting"):
                ends, model = torch_steps([1024, 2048, 2048, 2048, 10], 2 + steps)
            return {"": ends[-1] - ends[1]}, model

        with tempfile.TemporaryDirectory() as folder:
            return collectives.run(spark.range(0, 2, 1, 2), train)

    ours, peer = agreeing(
        lambda: side(lambda comm, _: on_gang(comm)),
        lambda: side(lambda comm, meeting: on_gloo(meeting, rank=comm.rank, world_size=2)),
    )
    work = f"DistributedDataParallel, 10.5M weights, {steps} steps of 32 rows a rank"
    jobs.compare({work: ours}, "Gloo", peer)


def trees(spark: SparkSession, count: int, width: int, leaves: int, rounds: int) -> None:
    """LightGBM's own sockets run in the same two workers, on the same rows."""
    params = {"objective": "binary", "num_leaves": leaves, "num_threads": 1, "verbose": -1}
    params.update(tree_learner="data", force_row_wise=True)

    def through_gang(comm: Communicator, x: Array, y: Array, note: Any) -> Any:
        from spark_collectives.lightgbm import train

        return train(comm, params, x, y, rounds, callbacks=[note])

    def through_sockets(comm: Communicator, x: Array, y: Array, note: Any) -> Any:
        import lightgbm

        with socket.create_server(("127.0.0.1", 0)) as free:
            ports = comm.all_gather_objects(free.getsockname()[1])
        comm.barrier()
        own = {**params, "num_machines": 2, "pre_partition": True}
        own["machines"] = ",".join(f"127.0.0.1:{port}" for port in ports)
        own["local_listen_port"] = ports[comm.rank]
        data = lightgbm.Dataset(x, y)
        booster = lightgbm.train(own, data, rounds, callbacks=[note], keep_training_booster=True)
        return booster.free_network()

    def fit(through: Callable[..., Any], comm: Communicator, rows: Rows) -> tuple[Times, Array]:
        x = rows.to_numpy("x")
        y = np.sin(3 * x[:, :10]).sum(1) + x[:, 10] * x[:, 11] > 0
        ends: list[float] = []
        comm.barrier()
        started = time.perf_counter()
        booster = through(comm, x, y, lambda _: ends.append(time.perf_counter()))
        times = {"all": ends[-1] - started, "rounds after the first": ends[-1] - ends[0]}
        # The two sides choose different bins, so only their models' errors can be compared.
        return times, np.abs(booster.predict(x[:10_000]) - y[:10_000]).mean(keepdims=True)

    df = jobs.random_rows(spark, count, width)
    ours, peer = agreeing(
        lambda: collectives.run(df, partial(fit, through_gang)),
        lambda: collectives.run(df, partial(fit, through_sockets)),
        within=0.02,
    )
    work = f"LightGBM, {count:,} x {width}, {rounds} trees of {leaves} leaves"
    # This loads LightGBM into the workers. The JVMs compile our calls during the first fits.
    peer()
    for fits, turns in (("first fit", 1), ("fits 2 to 4", 3), ("later fits", 15)):
        jobs.compare({f"{work}, {fits}": ours}, "its own sockets", peer, turns, warm_ups=0)


CASES: dict[str, Callable[[SparkSession], None]] = {
    "start": start,
    "descent": descent,
    "ddp": ddp,
    "tall": lambda spark: trees(spark, 200_000, 28, 31, 40),
    "wide": lambda spark: trees(spark, 20_000, 100, 63, 15),
}

if __name__ == "__main__":
    with jobs.session() as session:
        for case in sys.argv[1:] or CASES:
            CASES[case](session)
            session.catalog.clearCache()
