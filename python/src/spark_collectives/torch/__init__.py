"""``torch.distributed`` on a gang, for tensors on the CPU."""

from __future__ import annotations

import os
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from unittest.mock import patch

import torch.distributed as dist

from spark_collectives.torch._backend import backend

if TYPE_CHECKING:
    from spark_collectives._communicator import Communicator

__all__ = ["process_group"]


@contextmanager
def process_group(comm: Communicator) -> Iterator[dist.ProcessGroup]:
    """Makes the gang PyTorch's default process group until the block ends. A collective call.

    A script that was written for ``torchrun`` runs in the block as it is. It finds torchrun's
    variables, and its ``dist.init_process_group`` gives the gang, whichever backend it names.
    ``sys.exit(0)`` ends only the block.
    """
    if dist.is_initialized():
        raise RuntimeError(
            "torch.distributed has a default process group already. Destroy it first."
        )
    environment = {name: str(value) for name, value in _torchrun_variables(comm).items()}
    with patch.dict(os.environ, environment), backend(comm):
        try:
            yield dist.group.WORLD
        except SystemExit as end:
            if end.code:
                raise


def _torchrun_variables(comm: Communicator) -> dict[str, object]:
    header = comm._channel.header
    with socket.socket() as unused:
        unused.bind(("", 0))
        port = unused.getsockname()[1]
    address, port, run = comm.broadcast_object((header["host"], port, uuid.uuid4().hex))
    hosts = comm.all_gather_objects(socket.gethostname())
    own, nodes = hosts[comm.rank], list(dict.fromkeys(hosts))
    return {
        "RANK": comm.rank,
        "WORLD_SIZE": comm.size,
        "LOCAL_RANK": hosts[: comm.rank].count(own),
        "LOCAL_WORLD_SIZE": hosts.count(own),
        "GROUP_RANK": nodes.index(own),
        "GROUP_WORLD_SIZE": len(nodes),
        "ROLE_NAME": "default",
        "ROLE_RANK": comm.rank,
        "ROLE_WORLD_SIZE": comm.size,
        "MASTER_ADDR": address,
        "MASTER_PORT": port,
        "TORCHELASTIC_RUN_ID": run,
        "TORCHELASTIC_RESTART_COUNT": header["attempt"],
        # A gang counts only the losses without progress, so there is always one more restart.
        "TORCHELASTIC_MAX_RESTARTS": header["attempt"] + 1,
    }
