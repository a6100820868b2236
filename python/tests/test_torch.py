"""torch.distributed on a gang, beside the same code on Gloo."""

import os
import runpy
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import spark_collectives as collectives

SCRIPT = str(Path(__file__).with_name("torch_script.py"))


def test_a_torchrun_script_gives_what_it_gives_on_gloo(classic, tmp_path):
    def on_gang(comm, rows):
        import torch.distributed as dist

        from spark_collectives.torch import process_group

        environment = dict(os.environ)
        # The second finds the worker as the first has left it.
        for _ in range(2):
            with process_group(comm):
                assert dist.get_backend() == "gang"
                runpy.run_path(SCRIPT, {"OUTPUT": tmp_path / "gang"}, "__main__")
            assert not dist.is_initialized()
            assert os.environ == environment

    gloo = [
        subprocess.Popen(
            [sys.executable, SCRIPT, tmp_path / "gloo", f"file://{tmp_path}/meeting"],
            env={
                **os.environ,
                **{"RANK": str(rank), "WORLD_SIZE": "2"},
                **{"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
            },
        )
        for rank in range(2)
    ]
    try:
        collectives.run(classic.range(0, 2, 1, 2), on_gang)
        assert [each.wait(120) for each in gloo] == [0, 0]
    finally:
        for each in gloo:
            each.kill()
    for rank in range(2):
        found, expected = (np.load(tmp_path / f"{name}-{rank}.npz") for name in ("gang", "gloo"))
        assert found.files == expected.files
        for name in expected.files:
            np.testing.assert_array_equal(found[name], expected[name], name)
        assert found["losses"][-1] < found["losses"][0] / 2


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


def test_the_keywords_of_a_group_are_followed_or_refused(classic):
    def groups(comm, rows):
        import torch
        import torch.distributed as dist

        from spark_collectives.torch import process_group

        real = dist.new_group

        # Newer releases of PyTorch have this keyword. The gang's own order shows if it is followed.
        def newer(ranks=None, timeout=None, backend=None, sort_ranks=True):
            return real(ranks, timeout, backend)

        with mock.patch.object(dist, "new_group", newer), process_group(comm):
            assert dist.new_group([1, 0], sort_ranks=False).rank() == 1 - comm.rank
            assert dist.new_group([1, 0]).rank() == comm.rank
        with process_group(comm):
            with pytest.raises(ValueError, match="new_group takes no pg_options"):
                dist.new_group(pg_options=object())
            with pytest.raises(ValueError, match="takes no use_local_synchronization"):
                dist.new_group(None, None, None, None, True)
            group = dist.new_group(timeout=timedelta(seconds=1), group_desc="pair")
            time.sleep(30 * comm.rank)
            dist.all_reduce(torch.ones(1), group=group)

    with pytest.raises(collectives.CollectiveError, match="its group's timeout of 0:00:01"):
        collectives.run(classic.range(0, 2, 1, 2), groups)
