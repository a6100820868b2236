"""PyTorch's collectives as a communicator's calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from numpy.typing import NDArray
from torch import Tensor

from spark_collectives._call_thread import Call, CallThread, Work
from spark_collectives._communicator import Communicator, Transfer
from spark_collectives._memory import BFLOAT16

BACKEND = "gang"
_OPS = {"SUM": "sum", "PRODUCT": "prod", "MIN": "min", "MAX": "max", "AVG": "avg"}
_OPS.update(BAND="band", BOR="bor", BXOR="bxor")
# The types that a communicator lacks are reduced as a wider one.
_WIDENED = (torch.bool, torch.uint8, torch.int16)


class CallQueue:
    """Hands the calls of all of a rank's process groups to one thread.

    Sends and receives are held until one is waited for, or a collective follows. They then run as
    one batch, because transfers that cross would deadlock if they ran in turn.
    """

    def __init__(self, world: Communicator) -> None:
        self.thread = CallThread(world._channel)
        self._transfers: dict[GangProcessGroup, list[tuple[Tensor, int, bool, Work]]] = {}

    def submit(self, call: Callable[[], object], result: object, timeout: timedelta | None) -> Work:
        self._start_transfers()
        work = Work(self.thread, result, lambda: None)
        self.thread.submit(Call(call, [work], timeout))
        return work

    def transfer(self, group: GangProcessGroup, tensor: Tensor, peer: int, is_send: bool) -> Work:
        work = Work(self.thread, [tensor], self._start_transfers)
        self._transfers.setdefault(group, []).append((tensor, peer, is_send, work))
        return work

    def _start_transfers(self) -> None:
        waiting, self._transfers = self._transfers, {}
        for group, batch in waiting.items():
            exchange = partial(_exchange, group._comm, batch)
            self.thread.submit(Call(exchange, [work for *_, work in batch], group.timeout))

    def drain(self) -> None:
        self.submit(lambda: None, [], None).wait()


def _exchange(comm: Communicator, batch: list[tuple[Tensor, int, bool, Work]]) -> None:
    dense = [tensor.detach().contiguous() for tensor, *_ in batch]
    comm.batch_send_recv(
        Transfer(_bytes(each), peer, is_send) for each, (_, peer, is_send, _) in zip(dense, batch)
    )
    for each, (tensor, _, is_send, _) in zip(dense, batch):
        if not is_send:
            tensor.detach().copy_(each)


def _check(*tensors: Tensor) -> None:
    for tensor in tensors:
        if tensor.device.type != "cpu" or tensor.layout != torch.strided:
            raise ValueError(
                f"A tensor is {tensor.layout} on {tensor.device}; a gang takes dense tensors on "
                "the CPU."
            )


def _op(options: Any) -> str:
    name = getattr(options, "reduceOp", options).op.name if options is not None else "SUM"
    if name not in _OPS:
        raise ValueError(f"op is {name}; a gang has {', '.join(_OPS)}.")
    return _OPS[name]


def _values(tensor: Tensor) -> NDArray[Any]:
    """A view, in one dimension, of a contiguous tensor."""
    flat = tensor.detach().view(-1)
    is_bfloat16 = tensor.dtype == torch.bfloat16
    values: NDArray[Any] = (flat.view(torch.int16) if is_bfloat16 else flat).numpy()
    return values.view(BFLOAT16) if is_bfloat16 else values


def _bytes(tensor: Tensor) -> NDArray[Any]:
    return _values(tensor).view("i1")


@contextmanager
def _writing(tensor: Tensor, widen: bool = False) -> Iterator[Tensor]:
    """The tensor, or a contiguous copy of it that is written back at the end of the block."""
    own = tensor.detach()
    dense = _widened(own) if widen else own.contiguous()
    yield dense
    if dense is not own:
        own.copy_(dense)


def _widened(tensor: Tensor) -> Tensor:
    return (tensor.to(torch.int32) if tensor.dtype in _WIDENED else tensor).contiguous()


def _joined(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])


def _copy_out(whole: Tensor, tensors: list[Tensor]) -> None:
    for tensor, part in zip(tensors, whole.split([each.numel() for each in tensors])):
        tensor.detach().copy_(part.view(tensor.shape))


def _sizes(tensors: list[Tensor]) -> list[int]:
    return [tensor.numel() * tensor.element_size() for tensor in tensors]


class GangProcessGroup(dist.ProcessGroup):  # type: ignore[misc]
    """PyTorch's process group on a communicator. Tensors that are only moved travel as bytes."""

    def __init__(self, comm: Communicator, calls: CallQueue) -> None:
        super().__init__(comm.rank, comm.size)
        self._comm = comm
        self._calls = calls
        self.timeout: timedelta | None = None
        self._name = ""

    def getBackendName(self) -> str:
        return BACKEND

    # The base class keeps its name in a backend for each device, and this group has none.
    def _set_group_name(self, name: str) -> None:
        self._name = name

    @property
    def group_name(self) -> str:
        return self._name

    def _submit(self, call: Callable[[], object], result: list[Tensor], *read: Tensor) -> Work:
        _check(*result, *read)
        return self._calls.submit(call, result, self.timeout)

    def allreduce(self, tensors: list[Tensor], opts: Any = None) -> Work:
        op = _op(opts)

        def call() -> None:
            for tensor in tensors:
                with _writing(tensor, widen=True) as dense:
                    self._comm.all_reduce(_values(dense), op)

        return self._submit(call, tensors)

    allreduce_coalesced = allreduce

    def reduce(self, tensors: list[Tensor], opts: Any) -> Work:
        op, root = _op(opts), opts.rootRank

        def call() -> None:
            with _writing(tensors[0], widen=True) as dense:
                self._comm.reduce(_values(dense), op, root)

        return self._submit(call, tensors)

    def broadcast(self, tensors: list[Tensor], opts: Any = None) -> Work:
        root = 0 if opts is None else opts.rootRank

        def call() -> None:
            with _writing(tensors[0]) as dense:
                self._comm.broadcast(_bytes(dense), root)

        return self._submit(call, tensors)

    def allgather(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None
    ) -> Work:
        def call() -> None:
            whole = inputs[0].new_empty(sum(each.numel() for each in outputs[0]))
            self._comm.all_gather(_bytes(inputs[0].contiguous()), _sizes(outputs[0]), _bytes(whole))
            _copy_out(whole, outputs[0])

        return self._submit(call, outputs[0], *inputs)

    def all_gather_single(self, output: Tensor, mine: Tensor, opts: Any = None) -> Work:
        def call() -> None:
            with _writing(output) as dense:
                self._comm.all_gather(_bytes(mine.contiguous()), out=_bytes(dense))

        return self._submit(call, [output], mine)

    def reduce_scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None
    ) -> Work:
        counts = [each.numel() for each in inputs[0]]
        return self._reduce_scatter(outputs[0], _joined(inputs[0]), _op(opts), counts)

    def reduce_scatter_single(self, output: Tensor, whole: Tensor, opts: Any = None) -> Work:
        return self._reduce_scatter(output, whole, _op(opts), None)

    # The names of these two methods before PyTorch 2.13.
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single

    def _reduce_scatter(
        self, output: Tensor, whole: Tensor, op: str, counts: list[int] | None
    ) -> Work:
        def call() -> None:
            with _writing(output, widen=True) as dense:
                self._comm.reduce_scatter(_values(_widened(whole)), op, counts, _values(dense))

        return self._submit(call, [output], whole)

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        def call() -> None:
            whole = outputs[0].new_empty(sum(each.numel() for each in outputs))
            sent = _bytes(_joined(inputs))
            self._comm.all_to_all(sent, _sizes(inputs), _sizes(outputs), _bytes(whole))
            _copy_out(whole, outputs)

        return self._submit(call, outputs, *inputs)

    def alltoall_base(
        self, output: Tensor, whole: Tensor, received: list[int], sent: list[int], opts: Any = None
    ) -> Work:
        def blocks(tensor: Tensor, rows: list[int]) -> list[Tensor]:
            if not rows and len(tensor) % self._comm.size:
                raise ValueError(f"{len(tensor)} rows do not divide among {self._comm.size} ranks.")
            return list(tensor.split(rows or [len(tensor) // self._comm.size] * self._comm.size))

        return self.alltoall(blocks(output, received), blocks(whole, sent))

    all_to_all_single = alltoall_base

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> Work:
        root, parts = opts.rootRank, outputs[0] if outputs else []

        def call() -> None:
            whole = self._comm.gather(_bytes(inputs[0].contiguous()), root)
            if parts:
                _copy_out(torch.from_numpy(whole).view(inputs[0].dtype), parts)

        return self._submit(call, parts, *inputs)

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Work:
        root, parts = opts.rootRank, inputs[0] if inputs else []

        def call() -> None:
            mine = self._comm.scatter(_bytes(_joined(parts)) if parts else None, root)
            _copy_out(torch.from_numpy(mine).view(outputs[0].dtype), outputs)

        return self._submit(call, outputs, *parts)

    def barrier(self, opts: Any = None) -> Work:
        return self._submit(self._comm.barrier, [])

    def send(self, tensors: list[Tensor], peer: int, tag: int) -> Work:
        return self._transfer(tensors[0], peer, tag, True)

    def recv(self, tensors: list[Tensor], peer: int, tag: int) -> Work:
        return self._transfer(tensors[0], peer, tag, False)

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Work:
        raise ValueError("On a gang recv needs its src.")

    def _transfer(self, tensor: Tensor, peer: int, tag: int, is_send: bool) -> Work:
        _check(tensor)
        if tag:
            raise ValueError(
                f"tag is {tag}; a gang has no tags, and keeps messages in their order."
            )
        return self._calls.transfer(self, tensor, peer, is_send)
