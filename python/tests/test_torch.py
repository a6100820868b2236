"""torch.distributed on a gang, beside the same script under torchrun with Gloo."""

import os
import pickle
import runpy
import socket
import subprocess
import sys
import threading
import time
from datetime import timedelta
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import spark_collectives as collectives

SCRIPT = str(Path(__file__).with_name("torch_script.py"))


def results_in(folder, ranks):
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(ranks)]


@pytest.mark.parametrize("ranks", [2, 4])
def test_a_torchrun_script_gives_what_it_gives_on_gloo(classic, tmp_path, ranks):
    def on_gang(comm, rows, folder, reverse):
        import torch.distributed as dist

        from spark_collectives.torch import process_group

        environment, threads = dict(os.environ), set(threading.enumerate())
        with process_group(comm.split(0, -comm.rank) if reverse else comm):
            with mock.patch("sys.argv", [SCRIPT, folder]):
                runpy.run_path(SCRIPT, run_name="__main__")
        assert not dist.is_initialized()
        assert os.environ == environment
        assert "spark-collectives" not in {t.name for t in set(threading.enumerate()) - threads}

    for name in ("gloo", "shared", "tcp"):
        (tmp_path / name).mkdir()
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = f"--master-addr=127.0.0.1 --master-port={free.getsockname()[1]}"
    torchrun = f"-m torch.distributed.run --nproc-per-node={ranks} {meeting}".split()
    subprocess.run(
        [sys.executable, *torchrun, SCRIPT, tmp_path / "gloo"],
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"},
        check=True,
        timeout=300,
    )
    # The second gang finds the workers as the first has left them, but gives them other ranks.
    for name, options in [("shared", {}), ("tcp", {"transport": "tcp"})]:
        collectives.run(
            classic.range(0, ranks, 1, ranks),
            partial(on_gang, folder=str(tmp_path / name), reverse=name == "tcp"),
            options={"timeout": "120s", **options},
        )
        for found, expected in zip(
            *(results_in(tmp_path / each, ranks) for each in (name, "gloo"))
        ):
            assert list(found) == list(expected)
            for case in expected:
                if ranks == 2:
                    np.testing.assert_array_equal(found[case], expected[case], case)
                # Four floats may be added in another order, and one hook rounds them to 16 bits.
                within = 2e-3 if case == "ddp_with_hooks" else 1e-5
                np.testing.assert_allclose(found[case], expected[case], within, 1e-6, err_msg=case)


def test_names_that_were_imported_before_the_block_know_the_gang(classic):
    def twice(comm, rows):
        import torch
        from torch.distributed import (
            all_reduce,
            destroy_process_group,
            init_process_group,
            new_group,
        )

        from spark_collectives.torch import process_group

        x = torch.ones(1)
        for backend in ("nccl", None):
            with process_group(comm):
                for _ in range(2):
                    init_process_group(backend, "tcp://127.0.0.1:1", rank=comm.rank, world_size=2)
                    all_reduce(x, group=new_group(backend=backend))
                    destroy_process_group()
                with pytest.raises(ValueError, match="world_size is 3, but in the gang it is 2"):
                    init_process_group(world_size=3)
        return x.item()

    assert collectives.run(classic.range(0, 2, 1, 2), twice) == 16


def test_batches_train_on_skewed_rows(classic):
    def train(comm, rows):
        import torch

        from spark_collectives.torch import process_group

        with process_group(comm):
            model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            for _ in range(5):
                for x, y in rows.batches(16, [["x"], "y"], shuffle=True):
                    optimizer.zero_grad()
                    error = model(torch.from_numpy(x)).flatten() - torch.from_numpy(y)
                    error.square().mean().backward()
                    optimizer.step()
        return [each.item() for each in model.parameters()]

    df = classic.range(0, 3000, 1, 3).where("id < 1010")
    found = collectives.run(df.selectExpr("sin(id) AS x", "3 + 2 * sin(id) AS y"), train)
    assert found == pytest.approx([2, 3], abs=0.01)


def test_an_error_in_a_backward_pass_ends_the_gang(classic):
    def train(comm, rows):
        import torch

        from spark_collectives.torch import process_group

        with process_group(comm):
            model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
            model(torch.ones(2, 4 + comm.rank)).sum().backward()

    with pytest.raises(collectives.CollectiveError, match=r"(?s)^rank 1 .*cannot be multiplied"):
        collectives.run(classic.range(0, 2, 1, 2), train)


def test_a_callback_may_make_calls_and_wait_for_them(classic):
    def train(comm, rows):
        import torch
        import torch.distributed as dist
        from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook as hooks

        from spark_collectives.torch import process_group

        with process_group(comm):
            model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64, bias=False))
            state = hooks.PowerSGDState(None, start_powerSGD_iter=2)
            model.register_comm_hook(state, hooks.powerSGD_hook)
            for _ in range(5):
                model.zero_grad()
                model(torch.full((4, 64), 1.0 + comm.rank)).sum().backward()

            # The first call cannot end before rank 1 has slept, so the callback is not run here.
            time.sleep(0.3 * comm.rank)
            values = [torch.ones(1), torch.ones(1)]
            first, second = (dist.all_reduce(each, async_op=True) for each in values)
            first.get_future().then(lambda _: second.wait()).wait()
            return model.module.weight.grad.numpy(), [each.item() for each in values]

    gradient, sums = collectives.run(classic.range(0, 2, 1, 2), train, options={"timeout": "30s"})
    # The mean gradient has rank 1, so PowerSGD loses nothing.
    np.testing.assert_allclose(gradient, 6, rtol=1e-4)
    assert sums == [2, 2]


def test_a_callback_that_waits_for_itself_ends_the_gang(classic):
    def stuck(comm, rows):
        import torch
        import torch.distributed as dist

        from spark_collectives.torch import process_group

        with process_group(comm):
            time.sleep(0.5 * comm.rank)
            future, own = dist.all_reduce(torch.ones(1), async_op=True).get_future(), []
            own.append(future.then(lambda _: comm.rank or own[0].wait()))
            own[0].wait()
            time.sleep(60)

    with pytest.raises(collectives.CollectiveError, match="waiting for a future's callback"):
        collectives.run(classic.range(0, 2, 1, 2), stuck, options={"timeout": "8s"})


def test_no_wait_for_a_missing_rank_hangs(classic):
    def groups(comm, rows):
        import torch
        import torch.distributed as dist

        from spark_collectives.torch import process_group

        x, short = torch.ones(1), timedelta(seconds=0.3)
        with process_group(comm):
            if comm.rank == 0:
                with pytest.raises(RuntimeError, match=r"ranks \[1\] have not reached the barrier"):
                    dist.monitored_barrier(timeout=short)
                with pytest.raises(RuntimeError, match="tag 5 from the ranks .1. has timed out"):
                    dist.irecv(x, 1, tag=5).wait(short)
                with pytest.raises(ValueError, match="sent 8 bytes for a tensor of 4"):
                    dist.recv(x, 1)
                with pytest.raises(RuntimeError, match="they have left process_group"):
                    dist.recv(x, 1)
                dist.irecv(x, 1)
            else:
                dist.send(torch.ones(2), 0)
        with process_group(comm):
            group = dist.new_group(timeout=timedelta(seconds=1), group_desc="pair")
            time.sleep(30 * comm.rank)
            dist.all_reduce(x, group=group)

    with pytest.raises(collectives.CollectiveError, match="its group's timeout of 0:00:01"):
        collectives.run(classic.range(0, 2, 1, 2), groups)
