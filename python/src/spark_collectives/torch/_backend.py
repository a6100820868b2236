"""Registers the gang as a backend, and gives it to every group, whichever backend a script names.

PyTorch has no setting for the latter. So two functions are replaced where PyTorch itself looks
them up, and its public names stay as they are, however a script has imported them.
"""

from __future__ import annotations

import inspect
import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from spark_collectives._communicator import Communicator
from spark_collectives.torch._call_thread import CallThread
from spark_collectives.torch._connections import Connections
from spark_collectives.torch._mailbox import Mailbox
from spark_collectives.torch._process_group import GangProcessGroup
from spark_collectives.torch._store import GangStore

_BACKEND = "gang"
_CACHING_MODULES = ("torch.distributed.tensor", "torch.distributed.device_mesh")


@contextmanager
def backend(world: Communicator) -> Iterator[None]:
    """Leaves no thread or group behind, because Spark reuses the worker."""
    connections = Connections(world)
    with ExitStack() as stack:
        stack.callback(connections.close)
        store = GangStore(connections)
        mailbox = Mailbox(connections, lambda rank: _sent_before_leaving(store, rank, world.rank))
        groups = _Groups(connections, store, mailbox)
        stack.callback(groups.close)
        groups.init_cell.cell_contents = groups.init
        stack.enter_context(patch.object(c10d, "_new_process_group_helper", groups.new))
        groups.init()
        yield
        groups.drain()
        mailbox.drain()
        store.set(f"left/{world.rank}", json.dumps(mailbox.sent))
        # Rank 0 holds the store, so it leaves last.
        world.reduce(np.zeros(1))


def _sent_before_leaving(store: GangStore, sender: int, receiver: int) -> int | None:
    key = f"left/{sender}"
    return int(json.loads(store.get(key))[receiver]) if store.check([key]) else None


class _Groups:
    """Makes PyTorch's groups. Each has a thread, so that no group's calls wait for another's."""

    def __init__(self, connections: Connections, store: GangStore, mailbox: Mailbox) -> None:
        self._connections, self._store, self._mailbox = connections, store, mailbox
        self._threads = [CallThread(connections, None)]
        self._new = c10d._new_process_group_helper
        # The public function is a wrapper for logging, which calls the real one through this cell.
        public: Any = dist.init_process_group
        self._init = public.__wrapped__
        self.init_cell = next(c for c in public.__closure__ if c.cell_contents is self._init)
        dist.Backend.register_backend(_BACKEND, self._create, extended_api=True, devices=["cpu"])

    def init(self, *arguments: Any, **keywords: Any) -> None:
        """Replaces ``init_process_group``. The gang is both the backend and the rendezvous."""
        world = self._connections.world
        given = inspect.signature(self._init).bind(*arguments, **keywords).arguments
        for name, own in (("rank", world.rank), ("world_size", world.size)):
            if given.get(name, -1) not in (-1, own):
                raise ValueError(f"{name} is {given[name]}, but in the gang it is {own}.")
        if not dist.is_initialized():
            # PyTorch would leave a hook for uncaught errors in the worker.
            with patch("sys.excepthook"):
                self._init(_BACKEND, store=self._store, rank=world.rank, world_size=world.size)
        dist.group.WORLD.set_timeout(given.get("timeout"))

    def new(self, *arguments: Any, **keywords: Any) -> Any:
        """Replaces the function that makes every group."""
        given = inspect.signature(self._new).bind(*arguments, **keywords).arguments
        group, store = self._new(**{**given, "backend": _BACKEND, "device_id": None})
        if isinstance(group, GangProcessGroup):
            # Scripts, and PyTorch itself, tell by this name that tensors belong on the CPU.
            c10d._world.pg_map[group] = (dist.Backend.GLOO, store)
            c10d._world.pg_backend_config[group] = "cpu:gloo"
        return group, store

    def _create(self, options: Any, _: object) -> GangProcessGroup:
        """The default group has no list of ranks."""
        ranks, thread = list(options.global_ranks_in_group), self._threads[0]
        if ranks:
            thread = CallThread(self._connections, self._connections.subgroup(ranks))
            self._threads.append(thread)
        members = ranks or list(range(options.group_size))
        return GangProcessGroup(options, members, thread, self._mailbox)

    def drain(self) -> None:
        for thread in self._threads:
            thread.drain()

    def close(self) -> None:
        self.init_cell.cell_contents = self._init
        for thread in self._threads:
            thread.close()
        self._mailbox.close()
        if dist.is_initialized():
            dist.destroy_process_group()
        _clear_caches()


def _clear_caches() -> None:
    """DTensor caches device meshes. In a worker's next gang, an equal mesh has other ranks."""
    modules = [m for name, m in list(sys.modules.items()) if name.startswith(_CACHING_MODULES)]
    for value in (value for module in modules for value in list(vars(module).values())):
        if hasattr(type(value), "cache_clear"):
            value.cache_clear()
    if "torch.distributed.tensor._api" in sys.modules:
        from torch.distributed.tensor import DTensor

        propagator = DTensor._op_dispatcher.sharding_propagator
        propagator.propagate_op_sharding.cache_clear()
        getattr(sys.modules["torch._C"], "_clear_DTensor_sharding_propagator_cache", bool)()
