"""PyTorch's side of the benchmarks, on Gloo over loopback, with one thread for each rank.

Usage: torch_peer.py RANKS. For each line of its input, a case of CollectiveCase.java or
FusedCase.java, it prints a line of medians.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import lru_cache, partial

import torch
import torch.distributed as dist

WIDTH = 2048
GROUPS = 4


def median_seconds(
    samples: int,
    work: Callable[[], object],
    before: Callable[[], object],
    is_right: Callable[[], bool],
) -> float:
    seconds = []
    for _ in range(samples + samples // 2):
        before()
        dist.barrier()
        started = time.perf_counter()
        work()
        took = torch.tensor([time.perf_counter() - started], dtype=torch.float64)
        dist.all_reduce(took, dist.ReduceOp.MAX)
        seconds.append(float(took))
        if not is_right():
            raise RuntimeError("PyTorch gave a wrong result.")
    return statistics.median(seconds[-samples:])


def all_reduce(size_in_bytes: int, samples: int, calls: int) -> float:
    size = dist.get_world_size()
    pattern = (torch.arange(size_in_bytes // 4) % 7).float()
    expected = (size * pattern + size * (size - 1) // 2) * size ** (calls - 1)
    data = torch.empty_like(pattern)
    seconds = median_seconds(
        samples,
        lambda: [dist.all_reduce(data) for _ in range(calls)],
        lambda: torch.add(pattern, dist.get_rank(), out=data),
        lambda: torch.equal(data, expected),
    )
    return seconds / calls


def matmuls(
    x: torch.Tensor, w: torch.Tensor, product: torch.Tensor
) -> list[Callable[..., torch.Tensor]]:
    """The product with the weights as given, as nn.Linear holds them, and as oneDNN's tensors."""
    linear = w.transpose(1, 2).contiguous()
    opaque = [each.to_mkldnn() for each in linear]

    def with_matmul(weights: torch.Tensor, groups: int | slice = slice(None)) -> torch.Tensor:
        if w.dtype == x.dtype:
            return torch.matmul(x[groups], weights[groups], out=product[groups])
        return product[groups].copy_(x[groups].to(w.dtype) @ weights[groups])

    def with_onednn(groups: int | slice = slice(None)) -> torch.Tensor:
        for g in [groups] if isinstance(groups, int) else range(GROUPS):
            rows = x[g].to(w.dtype).to_mkldnn()
            product[g].copy_(torch.nn.functional.linear(rows, opaque[g]).to_dense())
        return product[groups]

    return [partial(with_matmul, w), partial(with_matmul, linear.transpose(1, 2)), with_onednn]


def fastest_matmul(
    x: torch.Tensor, w: torch.Tensor, product: torch.Tensor
) -> Callable[..., torch.Tensor]:
    """Tries each form in float32, and in x's own type unless PyTorch has only a loop for that."""
    forms = matmuls(x, w.float(), product)
    if x.dtype != torch.float32 and torch.ops.mkldnn._is_mkldnn_bf16_supported():
        forms += matmuls(x, w.to(x.dtype), product)
    times = [median_seconds(1, form, product.zero_, lambda: True) for form in forms * 3]
    return forms[times.index(min(times)) % len(forms)]


@lru_cache(maxsize=1)
def fused(operator: str, dtype: torch.dtype, rows: int, samples: int) -> list[Callable[[], float]]:
    """Timers for the matmul alone, for all groups at once, and for transfers behind matmuls."""
    rank = dist.get_rank()
    in_rows = 1 + torch.arange(GROUPS * rows).view(GROUPS, rows, 1) % 13
    in_columns = 1 + (torch.arange(GROUPS).view(GROUPS, 1, 1) + torch.arange(WIDTH)) % 7
    signs = torch.where(torch.arange(WIDTH) % 7 < 3, -1, 1)
    x = ((in_rows + rank) * signs).to(dtype)
    w = in_columns * signs.view(WIDTH, 1)
    # The expected sums of ranks 0 and 1, and of ranks 2 and 3.
    pair_sums = [(WIDTH * (2 * in_rows + both) * in_columns).to(dtype) for both in (1, 5)]
    product = torch.empty_like(x)
    y = product
    multiply = fastest_matmul(x, w, product)

    def at_once() -> None:
        dist.all_reduce(multiply())

    def overlapped() -> None:
        pending = [dist.all_reduce(multiply(g), async_op=True) for g in range(GROUPS)]
        for transfer in pending:
            transfer.wait()

    ways = {at_once: pair_sums[0], overlapped: pair_sums[0]}
    if operator == "batched":
        tensors, _ = dist.new_subgroups_by_enumeration([[0, 1], [2, 3]])
        experts, _ = dist.new_subgroups_by_enumeration([[0, 2], [1, 3]])
        # The rows are taken to be in the order that the collectives want, which saves two copies.
        sums = torch.empty(GROUPS, rows // 2, WIDTH, dtype=dtype)
        y = torch.empty_like(sums)

        def scatter_at_once() -> None:
            dist.reduce_scatter_tensor(sums.view(-1), multiply().view(-1), group=tensors)
            dist.all_to_all_single(y, sums, group=experts)

        def scatter_overlapped() -> None:
            pending = [
                dist.reduce_scatter_tensor(sums[g], multiply(g), group=tensors, async_op=True)
                for g in range(GROUPS)
            ]
            for g, transfer in enumerate(pending):
                transfer.wait()
                dist.all_to_all_single(y[g], sums[g], group=experts)

        def quarters(parts: int) -> torch.Tensor:
            own = [each.view(parts, 2, 2, -1)[:, rank % 2, rank // 2] for each in pair_sums]
            return torch.stack(own, 1).view(y.shape)

        ways = {scatter_at_once: quarters(1), scatter_overlapped: quarters(GROUPS)}
    return [
        partial(median_seconds, samples, lambda: (multiply(), dist.barrier()), int, lambda: True),
        *(
            partial(median_seconds, samples, way, y.zero_, partial(torch.equal, y, expected))
            for way, expected in ways.items()
        ),
    ]


def run_rank(rank: int, size: int, folder: str) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=size)
    while True:
        line = [sys.stdin.readline() if rank == 0 else ""]
        dist.broadcast_object_list(line)
        if not line[0]:
            break
        name, first, second, third = line[0].split(":")
        if name == "allReduce":
            figures = [all_reduce(int(first), int(second), int(third))]
        else:
            timers = fused(name, getattr(torch, first.lower()), int(second), int(third))
            figures = [timer() for timer in timers]
        if rank == 0:
            print("seconds", *figures, flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    ranks = int(sys.argv[1])
    with tempfile.TemporaryDirectory() as meeting:
        # Rank 0 stays in this process, which has the input.
        start = torch.multiprocessing.get_context("spawn").Process
        for other in range(1, ranks):
            start(target=run_rank, args=(other, ranks, meeting), daemon=True).start()
        run_rank(0, ranks, meeting)
