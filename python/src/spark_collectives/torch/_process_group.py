"""PyTorch's collectives as a communicator's calls."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from spark_collectives._communicator import Communicator
from spark_collectives._errors import CollectiveError
from spark_collectives.torch._call_thread import CallThread, Work
from spark_collectives.torch._mailbox import Mailbox
from spark_collectives.torch._tensors import (
    as_bytes,
    as_values,
    byte_counts,
    check_dense,
    copy_out,
    joined,
    widened,
    writing,
)

_OPS = {"SUM": "sum", "PRODUCT": "prod", "MIN": "min", "MAX": "max", "AVG": "avg"}
_OPS.update(BAND="band", BOR="bor", BXOR="bxor")
# Gloo refuses negative tags, so no script has this one.
_BARRIER_TAG = -1


def _op(options: Any) -> str:
    given = getattr(options, "reduceOp", options)
    name = getattr(given, "op", given).name if options is not None else "SUM"
    if name not in _OPS:
        raise ValueError(f"op is {name}; a gang has {', '.join(_OPS)}.")
    return _OPS[name]


def _listed(tensors: Tensor | list[Tensor]) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else tensors


class GangProcessGroup(dist.ProcessGroup):  # type: ignore[misc]
    """PyTorch's process group on a communicator. Tensors that are only moved travel as bytes.

    :param options: what PyTorch gives a backend
    :param members: the gang's rank for each of the group's
    """

    # The base class keeps its devices, name and description in backends, and this group has none.
    _device_types = (torch.device("cpu"),)
    group_name = group_desc = ""

    def __init__(
        self, options: Any, members: list[int], thread: CallThread, mailbox: Mailbox
    ) -> None:
        super().__init__(options.group_rank, options.group_size)
        self._store, self._members = options.store, members
        self._thread, self._mailbox = thread, mailbox
        self._number = int(hashlib.sha256(options.group_id.encode()).hexdigest()[:15], 16)
        self.set_timeout(options.timeout)

    def getBackendName(self) -> str:
        """DDP's logger would look for Gloo's C++ class, if this method gave the name gloo."""
        return "gang"

    def name(self) -> str:
        return "gloo"

    _get_backend_name = name

    def _set_group_name(self, name: str) -> None:
        self.group_name = name

    def _set_group_desc(self, text: str) -> None:
        self.group_desc = text

    def get_group_store(self) -> Any:
        return self._store

    def set_timeout(self, timeout: timedelta | None) -> None:
        """PyTorch's default gives way to the gang's setting."""
        self._timeout = None if timeout == dist.default_pg_timeout else timeout

    def shutdown(self) -> None:
        self._thread.retire()

    def _submit(
        self, call: Callable[[Communicator], object], result: list[Tensor], *read: Tensor
    ) -> Work:
        check_dense(*result, *read)
        return self._thread.submit(call, result, self._timeout)

    def allreduce(self, tensors: Tensor | list[Tensor], opts: Any = None, op: Any = None) -> Work:
        reducer, every = _op(op if opts is None else opts), _listed(tensors)

        def call(comm: Communicator) -> None:
            for tensor in every:
                with writing(tensor, widen=True) as dense:
                    comm.all_reduce(as_values(dense), reducer)

        return self._submit(call, every)

    allreduce_coalesced = allreduce

    def reduce(self, tensors: list[Tensor], opts: Any) -> Work:
        op, root = _op(opts), opts.rootRank

        def call(comm: Communicator) -> None:
            with writing(tensors[0], widen=True) as dense:
                comm.reduce(as_values(dense), op, root)

        return self._submit(call, tensors)

    def broadcast(self, tensors: Tensor | list[Tensor], opts: Any = 0, root: int = 0) -> Work:
        source, every = root or getattr(opts, "rootRank", opts), _listed(tensors)

        def call(comm: Communicator) -> None:
            with writing(every[0]) as dense:
                comm.broadcast(as_bytes(dense), source)

        return self._submit(call, every)

    def allgather(self, outputs: list[Any], inputs: Any, opts: Any = None) -> Work:
        parts, mine = (outputs, inputs) if isinstance(inputs, Tensor) else (outputs[0], inputs[0])

        def call(comm: Communicator) -> None:
            whole = mine.new_empty(sum(each.numel() for each in parts))
            comm.all_gather(as_bytes(mine.contiguous()), byte_counts(parts), as_bytes(whole))
            copy_out(whole, parts)

        return self._submit(call, parts, mine)

    def allgather_coalesced(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None
    ) -> Work:
        parts = [each for from_one_rank in outputs for each in from_one_rank]

        def call(comm: Communicator) -> None:
            whole = comm.all_gather(as_bytes(joined(inputs)))
            copy_out(torch.from_numpy(whole).view(inputs[0].dtype), parts)

        return self._submit(call, parts, *inputs)

    def allgather_into_tensor_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Work:
        def call(comm: Communicator) -> None:
            for output, mine in zip(outputs, inputs):
                with writing(output) as dense:
                    comm.all_gather(as_bytes(mine.contiguous()), out=as_bytes(dense))

        return self._submit(call, outputs, *inputs)

    def all_gather_single(self, output: Tensor, mine: Tensor, opts: Any = None) -> Work:
        return self.allgather_into_tensor_coalesced([output], [mine])

    def reduce_scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None
    ) -> Work:
        counts = [as_values(each.contiguous()).size for each in inputs[0]]
        return self.reduce_scatter_tensor_coalesced(outputs, [joined(inputs[0])], opts, counts)

    def reduce_scatter_tensor_coalesced(
        self,
        outputs: list[Tensor],
        inputs: list[Tensor],
        opts: Any = None,
        counts: list[int] | None = None,
    ) -> Work:
        op = _op(opts)

        def call(comm: Communicator) -> None:
            for output, whole in zip(outputs, inputs):
                with writing(output, widen=True) as dense:
                    comm.reduce_scatter(as_values(widened(whole)), op, counts, as_values(dense))

        return self._submit(call, outputs, *inputs)

    def reduce_scatter_single(self, output: Tensor, whole: Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter_tensor_coalesced([output], [whole], opts)

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        def call(comm: Communicator) -> None:
            whole = outputs[0].new_empty(sum(each.numel() for each in outputs))
            sent = as_bytes(joined(inputs))
            comm.all_to_all(sent, byte_counts(inputs), byte_counts(outputs), as_bytes(whole))
            copy_out(whole, outputs)

        return self._submit(call, outputs, *inputs)

    def alltoall_base(
        self, output: Tensor, whole: Tensor, received: list[int], sent: list[int], opts: Any = None
    ) -> Work:
        ranks = self.size()

        def blocks(tensor: Tensor, rows: list[int]) -> list[Tensor]:
            if not rows and len(tensor) % ranks:
                raise ValueError(f"{len(tensor)} rows do not divide among {ranks} ranks.")
            return list(tensor.detach().split(rows or [len(tensor) // ranks] * ranks))

        return self.alltoall(blocks(output, received), blocks(whole, sent))

    # These methods were renamed in PyTorch 2.13.
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    all_to_all_single = alltoall_base
    all_gather_single_coalesced = allgather_into_tensor_coalesced
    reduce_scatter_single_coalesced = reduce_scatter_tensor_coalesced

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> Work:
        root, parts = opts.rootRank, outputs[0] if outputs else []

        def call(comm: Communicator) -> None:
            whole = comm.gather(as_bytes(inputs[0].contiguous()), root)
            if parts and whole.size:
                copy_out(torch.from_numpy(whole).view(inputs[0].dtype), parts)

        return self._submit(call, parts, *inputs)

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Work:
        root, parts = opts.rootRank, inputs[0] if inputs else []

        def call(comm: Communicator) -> None:
            mine = comm.scatter(as_bytes(joined(parts)) if parts else None, root)
            if mine.size:
                copy_out(torch.from_numpy(mine).view(outputs[0].dtype), outputs)

        return self._submit(call, outputs, *parts)

    def barrier(self, opts: Any = None) -> Work:
        return self._submit(Communicator.barrier, [])

    def monitored_barrier(self, timeout: timedelta, wait_all_ranks: bool = False) -> None:
        """Rank 0 names all ranks that have not come in time."""
        token = [torch.zeros(1)]
        if self.rank() != 0:
            self.send(token, 0, _BARRIER_TAG).wait()
            self.recv(token, 0, _BARRIER_TAG).wait()
            return
        deadline, missing = time.monotonic() + timeout.total_seconds(), []
        arrivals = {peer: self.recv(token, peer, _BARRIER_TAG) for peer in range(1, self.size())}
        for peer, arrival in arrivals.items():
            try:
                arrival.wait(timedelta(seconds=max(0.001, deadline - time.monotonic())))
            except CollectiveError:
                missing.append(peer)
        if missing:
            raise CollectiveError(f"The ranks {missing} have not reached the barrier in {timeout}.")
        for answer in [self.send(token, peer, _BARRIER_TAG) for peer in arrivals]:
            answer.wait()

    def send(self, tensors: list[Tensor], peer: int, tag: int) -> Work:
        check_dense(*tensors)
        label = (self._number, tag)
        return self._mailbox.send(tensors[0], label, self._members[peer], self._timeout)

    def recv(self, tensors: list[Tensor], peer: int, tag: int) -> Work:
        return self._receive(tensors[0], [peer], tag)

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Work:
        others = [peer for peer in range(self.size()) if peer != self.rank()]
        return self._receive(tensors[0], others, tag)

    def _receive(self, tensor: Tensor, peers: list[int], tag: int) -> Work:
        check_dense(tensor)
        sources = {self._members[peer]: peer for peer in peers}
        return self._mailbox.receive(tensor, (self._number, tag), sources, self._timeout)
