"""``torch.distributed`` on a gang, for tensors on the CPU."""

from __future__ import annotations

import inspect
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import torch.distributed as dist
from torch.distributed import distributed_c10d

from spark_collectives._process_group import BACKEND, CallQueue, GangProcessGroup

if TYPE_CHECKING:
    from spark_collectives._communicator import Communicator

__all__ = ["process_group"]

# The arguments of init_process_group and of new_group that a gang can follow.
_INIT_ARGUMENTS = ("backend", "init_method", "store", "group_name", "rank", "world_size", "timeout")
_NEW_GROUP_ARGUMENTS = ("backend", "ranks", "sort_ranks", "group_desc", "timeout")


@contextmanager
def process_group(comm: Communicator) -> Iterator[dist.ProcessGroup]:
    """Makes the gang PyTorch's default process group until the block ends. A collective call.

    A script that was written for ``torchrun`` runs in the block as it is. It finds RANK,
    WORLD_SIZE, LOCAL_RANK and LOCAL_WORLD_SIZE, and its ``dist.init_process_group`` gives the gang,
    whichever backend it names. ``sys.exit(0)`` ends only the block.
    """
    if dist.is_initialized():
        raise RuntimeError(
            "torch.distributed has a default process group already. Destroy it first."
        )
    hosts = comm.all_gather_objects(socket.gethostname())
    environment = {
        "RANK": comm.rank,
        "WORLD_SIZE": comm.size,
        "LOCAL_RANK": hosts[: comm.rank].count(hosts[comm.rank]),
        "LOCAL_WORLD_SIZE": hosts.count(hosts[comm.rank]),
    }
    with ExitStack() as stack:
        groups = _Groups(comm)
        stack.callback(groups.close)
        stack.enter_context(patch.dict(os.environ, {k: str(v) for k, v in environment.items()}))
        for module in (dist, distributed_c10d):
            stack.enter_context(patch.object(module, "init_process_group", groups.init))
            stack.enter_context(patch.object(module, "new_group", groups.new_group))
        groups.init()
        try:
            yield dist.group.WORLD
        except SystemExit as end:
            if end.code:
                raise
        groups.calls.drain()


class _Groups:
    """Gives each of PyTorch's groups its communicator."""

    def __init__(self, world: Communicator) -> None:
        self.calls = CallQueue(world)
        self._world = world
        self._next: Communicator | None = None
        self._init = dist.init_process_group
        self._new_group = dist.new_group
        dist.Backend.register_backend(BACKEND, self._create, devices=["cpu"])

    def _create(self, store: Any, rank: int, size: int, timeout: Any) -> GangProcessGroup:
        comm, self._next = self._next, None
        if comm is None:
            raise RuntimeError(
                "On a gang, call torch.distributed.new_group by that name. One that was imported "
                "before process_group began does not know the gang."
            )
        return GangProcessGroup(comm, self.calls)

    def init(self, *arguments: Any, **keywords: Any) -> None:
        """Replaces ``init_process_group``. The gang is both the backend and the rendezvous."""
        world = self._world
        given = _given(self._init, arguments, keywords, _INIT_ARGUMENTS)
        for name, own in (("rank", world.rank), ("world_size", world.size)):
            if given.get(name, -1) not in (-1, own):
                raise ValueError(f"{name} is {given[name]}, but in the gang it is {own}.")
        if not dist.is_initialized():
            self._next = world
            # PyTorch would leave a hook for uncaught errors in the worker.
            with patch("sys.excepthook"):
                self._init(BACKEND, store=dist.HashStore(), rank=world.rank, world_size=world.size)
        dist.group.WORLD.timeout = given.get("timeout")

    def new_group(self, *arguments: Any, **keywords: Any) -> Any:
        """Replaces ``new_group``, which calls a backend only on members: a split needs all."""
        given = _given(self._new_group, arguments, keywords, _NEW_GROUP_ARGUMENTS)
        members = list(given.get("ranks", range(self._world.size)))
        if given.get("sort_ranks", True):
            members.sort()
        own = self._world.rank
        self.calls.drain()
        self._next = self._world.split(*((1, members.index(own)) if own in members else (0, 0)))
        try:
            group = self._new_group(**{**given, "ranks": members, "backend": BACKEND})
        finally:
            self._next = None
        if own in members:
            group.timeout = given.get("timeout")
        return group

    def close(self) -> None:
        """Leaves no thread or group behind, because Spark reuses the worker."""
        self.calls.thread.close()
        if dist.is_initialized():
            dist.destroy_process_group()


def _given(function: Any, arguments: Any, keywords: Any, known: Sequence[str]) -> dict[str, Any]:
    """The arguments that differ from their defaults, by name. Unknown ones are refused."""
    signature = inspect.signature(function)
    given = {
        name: value
        for name, value in signature.bind(*arguments, **keywords).arguments.items()
        if value is not signature.parameters[name].default
    }
    for name, value in given.items():
        if name not in known and value != signature.parameters[name].default:
            raise ValueError(f"On a gang {function.__name__} takes no {name}; leave it out.")
    return given
