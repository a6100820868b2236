"""A torchrun script that knows nothing of gangs. It saves all that its cases compute."""

import os
import pickle
import sys
import time
from datetime import timedelta
from functools import partial

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoints
from torch import nn
from torch.distributed import _functional_collectives as functional
from torch.distributed import init_process_group, new_group
from torch.distributed.algorithms import Join
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.checkpoint.state_dict import get_model_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor import Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

CASES = {}
LARGE = 3_000_000


def case(function):
    CASES[function.__name__] = function
    return function


def mine(dtype=torch.float32):
    return (torch.arange(24).view(4, 6) + 7 * dist.get_rank()).to(dtype)


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(6, 32), nn.ReLU(), nn.Linear(32, 2))


def train(model, steps=4, optimizer=torch.optim.SGD, seed=None):
    random = torch.Generator().manual_seed(dist.get_rank() if seed is None else seed)
    optimizer, losses = optimizer(model.parameters(), lr=0.05), []
    for _ in range(steps):
        optimizer.zero_grad()
        losses.append((model(torch.randn(8, 6, generator=random)) - 1).square().mean())
        losses[-1].backward()
        optimizer.step()
    return losses


@case
def environment(rank, size):
    names = "RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE GROUP_RANK ROLE_RANK ROLE_WORLD_SIZE"
    masters = [None] * size
    dist.all_gather_object(masters, (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])))
    assert dist.is_torchelastic_launched() and dist.get_backend() == "gloo"
    return [int(os.environ[name]) for name in names.split()], len(set(masters))


@case
def collectives(rank, size):
    found = []

    def keep(tensor):
        found.append(tensor)
        return tensor

    def parts():
        return [keep(mine()) for _ in range(size)]

    for name in "float16 bfloat16 float64 int64 uint8 complex64".split():
        dist.all_reduce(keep(mine(getattr(torch, name))))
    dist.all_reduce(keep(mine(torch.bool)), dist.ReduceOp.MAX)
    dist.all_reduce(keep(mine()), dist.ReduceOp.PRODUCT, async_op=True).wait()
    dist.all_reduce(keep(torch.tensor(rank)))
    dist.group.WORLD.allreduce(keep(mine()), op=dist.ReduceOp.MIN).wait()
    dist.broadcast(keep(mine()), 1)
    dist.broadcast(keep(mine()[:1, 2]), 1)
    dist.reduce(keep(mine()) if rank == 1 else mine(), 1)
    dist.all_gather(parts(), mine())
    dist.all_gather_into_tensor(keep(torch.empty(4 * size, 6)), mine())
    dist.reduce_scatter_tensor(keep(torch.empty(4 // size, 6)), mine())
    dist.all_to_all_single(keep(mine()), mine())
    dist.gather(mine(), parts() if rank == 0 else None, 0)
    dist.scatter(keep(mine()), [mine() * i for i in range(size)] if rank == 1 else None, 1)
    keep(functional.all_gather_tensor(mine(), 0, dist.group.WORLD) + 0)
    with torch.inference_mode():
        dist.all_reduce(keep(mine(torch.uint8)))
    dist.broadcast_object_list(keep([rank, 5]), 1)
    dist.barrier()
    return found


@case
def groups(rank, size):
    found = []
    for members in [[1], [0, 1], [1, size - 1, 0][: size - 1]]:
        group = new_group(members, backend="gloo")
        if rank in members:
            found.append(mine())
            dist.all_reduce(found[-1], group=group)
            dist.destroy_process_group(group)
    # The ranks start the calls of two groups in opposite orders.
    both = [(mine(), new_group()), (-mine(), new_group())]
    for work in [dist.all_reduce(x, group=g, async_op=True) for x, g in both[:: 1 - rank % 2 * 2]]:
        work.wait()
    return found, [x for x, _ in both]


@case
def a_group_that_only_its_members_make(rank, size):
    x = mine()
    pair = new_group([rank // 2 * 2, rank // 2 * 2 + 1], use_local_synchronization=True)
    dist.all_reduce(x, group=pair)
    return x


@case
def point_to_point(rank, size):
    peer, (a, b, c, d) = rank ^ 1, torch.zeros(4, LARGE)
    large = torch.full([LARGE], 1.0 + rank)
    # The peer's blocking send needs this receive to run by itself.
    posted = dist.irecv(a, peer)
    dist.barrier()
    dist.send(large, peer)
    dist.barrier()
    posted.wait()
    # Tags are awaited in another order than they are sent.
    sends = [dist.isend(large * tag, peer, tag=tag) for tag in (2, 3)]
    dist.recv(c, peer, tag=3)
    dist.recv(b, peer, tag=2)
    ring = [(dist.isend, large, (rank + 1) % size), (dist.irecv, d, (rank - 1) % size)]
    for work in sends + dist.batch_isend_irecv([dist.P2POp(*each) for each in ring]):
        work.wait()
    # The second receive ends only after the answer to the first.
    x, y, objects = mine(), mine(), [rank]
    if rank % 2:
        dist.send(x, peer)
        dist.recv(y, peer)
        dist.send(x + y, peer)
        dist.send_object_list(objects, peer)
    else:
        first, second = dist.irecv(x, peer), dist.irecv(y, peer)
        first.wait()
        dist.send(2 * x, peer)
        second.wait()
        dist.recv_object_list(objects, peer)
    return [each.unique() for each in (a, b, c, d)], x, y, objects


@case
def any_source(rank, size):
    x = mine()
    if rank != 1:
        return dist.send(x, 1, tag=7) or []
    return sorted((dist.recv(x, tag=7), x.sum().item()) for _ in range(size - 1))


@case
def store_and_monitored_barrier(rank, size):
    store = dist.PrefixStore("own", dist.distributed_c10d._get_default_store())
    time.sleep(0.05 * rank)
    store.set(f"from {rank}", f"{rank * 3}")
    store.add("count", rank + 1)
    found = [int(store.get(f"from {each}")) for each in range(size)]
    dist.monitored_barrier(timeout=timedelta(seconds=60))
    with pytest.raises(dist.DistStoreError):
        store.wait(["never"], timedelta(seconds=0.05))
    winner = int(store.compare_set("count", "-1", "0"))
    return found, store.add("count", 0), winner, store.delete_key(f"absent {rank}")


@case
def ddp_with_a_sampler(rank, size):
    torch.manual_seed(0)
    x = torch.randn(256, 8)
    data = TensorDataset(x, (x[:, 0] > x[:, 1]).long())
    loader = DataLoader(data, 32, sampler=DistributedSampler(data))
    # Each rank starts from other weights, which DistributedDataParallel must replace.
    torch.manual_seed(rank)
    layers = [nn.Linear(8, 600), nn.BatchNorm1d(600), nn.Tanh(), nn.Linear(600, 600)]
    model = DistributedDataParallel(nn.Sequential(*layers, nn.Linear(600, 2)), bucket_cap_mb=1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for epoch in range(2):
        loader.sampler.set_epoch(epoch)
        for inputs, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(inputs), labels).backward()
            optimizer.step()
    return list(model.state_dict().values())


@case
def ddp_with_hooks(rank, size):
    found = []
    for state, hook in [
        (None, default_hooks.allreduce_hook),
        (None, default_hooks.fp16_compress_hook),
        (powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2), powerSGD_hook.powerSGD_hook),
    ]:
        model = DistributedDataParallel(network(rank), find_unused_parameters=state is None)
        model.register_comm_hook(state, hook)
        found.append(train(model))
    return found


@case
def ddp_with_uneven_steps(rank, size):
    model = DistributedDataParallel(network(rank))
    with Join([model]):
        train(model, steps=2 + rank)
    return list(model.parameters())


@case
def zero_redundancy(rank, size):
    sharded = partial(ZeroRedundancyOptimizer, optimizer_class=torch.optim.SGD, momentum=0.9)
    return train(DistributedDataParallel(network()), optimizer=sharded)


@case
def fsdp(rank, size):
    model = fully_shard(network(), mesh=init_device_mesh("cpu", (size,)))
    mesh = init_device_mesh("cpu", (2, size // 2), mesh_dim_names=("replicas", "shards"))
    others = [
        fully_shard(network(), mesh=mesh),
        FullyShardedDataParallel(network(), device_id=torch.device("cpu")),
    ]
    return [train(each) for each in (model, *others)], model[0].weight.full_tensor()


@case
def dtensor(rank, size):
    mesh = init_device_mesh("cpu", (size // 2, 2), mesh_dim_names=("dp", "tp"))
    x = distribute_tensor(mine()[:3], mesh, [Shard(0), Shard(1)])
    plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    return [
        (x @ x.T).full_tensor(),
        x.redistribute(mesh, [Replicate(), Shard(0)]).to_local(),
        x.mean().full_tensor(),
        train(parallelize_module(network(), mesh["tp"], plan), seed=0),
    ]


@case
def pipeline(rank, size):
    torch.manual_seed(rank)
    layer = nn.Linear(6, 6)
    stage = PipelineStage(layer, rank, size, torch.device("cpu"))
    schedule = Schedule1F1B(stage, 4, nn.functional.mse_loss)
    schedule.step(*[mine()] * (rank == 0), target=mine() if rank == size - 1 else None)
    return layer.weight.grad


@case
def distributed_checkpoints(rank, size):
    mesh = init_device_mesh("cpu", (size,))
    saved, loaded = (get_model_state_dict(fully_shard(network(s), mesh=mesh)) for s in (1, 2))
    checkpoints.save(saved, checkpoint_id=f"{sys.argv[1]}/now")
    later = checkpoints.async_save(
        saved, checkpoint_id=f"{sys.argv[1]}/later", process_group=new_group()
    )
    train(DistributedDataParallel(network()))
    later.result()
    whole = network(3).state_dict()
    checkpoints.load(loaded, checkpoint_id=f"{sys.argv[1]}/now")
    checkpoints.load(whole, checkpoint_id=f"{sys.argv[1]}/later")
    return [each.full_tensor() for each in loaded.values()], list(whole.values())


def numbers(value):
    if isinstance(value, (list, tuple)):
        return torch.cat([torch.zeros(0), *map(numbers, value)])
    tensor = torch.as_tensor(value).detach()
    return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).double().flatten()


if __name__ == "__main__":
    init_process_group("gloo")
    place = dist.get_rank(), dist.get_world_size()
    results = {name: numbers(function(*place)).numpy() for name, function in CASES.items()}
    with open(f"{sys.argv[1]}/{place[0]}.pickle", "wb") as file:
        pickle.dump(results, file)
    dist.destroy_process_group()
    sys.exit(0)
