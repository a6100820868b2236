"""Minibatches that give every rank equally many steps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spark_collectives._communicator import Communicator
from spark_collectives._exchange import exchange


def evened_out(comm: Communicator, arrays: list[NDArray[Any]]) -> tuple[list[NDArray[Any]], int]:
    """Moves the rows above an even share to the ranks below it. Gives the largest share too."""
    counts = comm.all_gather([len(arrays[0])])
    shares = counts.sum() // comm.size + (np.arange(comm.size) < counts.sum() % comm.size)
    if (counts == shares).all():
        return arrays, int(shares[0])
    # The surplus rows of all ranks form one line, from which the other ranks take in turn.
    taken = np.cumsum([0, *np.maximum(0, shares - counts)])
    before = np.maximum(0, counts - shares)[: comm.rank].sum()
    kept = shares[comm.rank]

    def part_for(peer: int) -> list[NDArray[Any]]:
        start, end = kept + np.maximum(0, taken[peer : peer + 2] - before)
        return [each[:kept] if peer == comm.rank else each[start:end] for each in arrays]

    return [np.concatenate(parts) for parts in zip(*exchange(comm, part_for))], int(shares[0])


class Batches:
    """What :meth:`Rows.batches` gives. Each pass over it is an epoch; its length is the steps'."""

    def __init__(
        self,
        arrays: list[NDArray[Any]],
        steps: int,
        random: np.random.Generator | None,
        bare: bool,
    ) -> None:
        self._arrays, self._steps, self._random, self._bare = arrays, steps, random, bare

    def __len__(self) -> int:
        return self._steps

    def __iter__(self) -> Iterator[Any]:
        count = len(self._arrays[0])
        order = np.arange(count) if self._random is None else self._random.permutation(count)
        for rows in np.array_split(order, self._steps) if self._steps else ():
            batch = tuple(each[rows] for each in self._arrays)
            yield batch[0] if self._bare else batch
