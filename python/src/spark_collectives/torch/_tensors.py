"""PyTorch's tensors as the arrays that a communicator takes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from spark_collectives._memory import BFLOAT16

# The types that a communicator lacks are reduced as a wider one.
_WIDENED = (torch.bool, torch.uint8, torch.int16)


def check_dense(*tensors: Tensor) -> None:
    for tensor in tensors:
        if tensor.device.type != "cpu" or tensor.layout != torch.strided:
            raise ValueError(
                f"A tensor is {tensor.layout} on {tensor.device}; a gang takes dense tensors on "
                "the CPU."
            )


def _flat(tensor: Tensor) -> Tensor:
    """Unlike ``view``, this gives a tensor of one element the stride 1 too."""
    return tensor.detach().as_strided([tensor.numel()], [1])


def as_bytes(tensor: Tensor) -> NDArray[Any]:
    """A view of a contiguous tensor."""
    values: NDArray[Any] = _flat(tensor).view(torch.int8).numpy()
    return values


def as_values(tensor: Tensor) -> NDArray[Any]:
    """A view, in one dimension, of a contiguous tensor. A complex number is two values."""
    if tensor.dtype == torch.bfloat16:
        return as_bytes(tensor).view(BFLOAT16)
    values: NDArray[Any] = _flat(tensor).numpy()
    return values.view(values.real.dtype)


@contextmanager
def writing(tensor: Tensor, widen: bool = False) -> Iterator[Tensor]:
    """The tensor, or a contiguous copy of it that is written back at the end of the block."""
    own = tensor.detach()
    dense = widened(own) if widen else own.contiguous()
    yield dense
    if dense is not own:
        own.copy_(dense)


def widened(tensor: Tensor) -> Tensor:
    return (tensor.to(torch.int32) if tensor.dtype in _WIDENED else tensor).contiguous()


def joined(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])


def copy_out(whole: Tensor, tensors: list[Tensor]) -> None:
    for tensor, part in zip(tensors, whole.split([each.numel() for each in tensors])):
        tensor.detach().copy_(part.view(tensor.shape))


def byte_counts(tensors: list[Tensor]) -> list[int]:
    return [tensor.numel() * tensor.element_size() for tensor in tensors]
