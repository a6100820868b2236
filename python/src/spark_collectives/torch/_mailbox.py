"""Sends and receives with tags, which make progress by themselves.

A message is an envelope, with its group, its tag and its size, and then its bytes. Each peer has a
thread that sends to it. One thread reads from all peers for which a receive is posted, and keeps
the messages that no receive matches yet.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spark_collectives._communicator import Communicator, Transfer
from spark_collectives._errors import CollectiveError
from spark_collectives.torch._call_thread import CallThread, Work
from spark_collectives.torch._connections import Connections, await_senders
from spark_collectives.torch._tensors import as_bytes, writing

# A group's number and a tag.
Label = tuple[int, int]
_CHECK_SECONDS = 1


class Receive(Work):
    """A posted receive. ``sources`` maps its peers' ranks in the gang to those in its group."""

    def __init__(
        self,
        mailbox: Mailbox,
        tensor: Tensor,
        label: Label,
        sources: dict[int, int],
        timeout: timedelta,
    ) -> None:
        super().__init__([tensor])
        self.tensor, self.label, self.sources = tensor, label, sources
        self._mailbox, self._timeout, self._source = mailbox, timeout, -1

    def fill(self, peer: int, size: int, read: Callable[[NDArray[np.int8]], object]) -> None:
        self._source = self.sources[peer]
        try:
            with torch.inference_mode(), writing(self.tensor) as dense:
                room = as_bytes(dense)
                read(room[:size] if size <= room.size else np.empty(size, np.int8))
            if size > room.size:
                raise ValueError(f"Rank {peer} has sent {size} bytes for a tensor of {room.size}.")
        except Exception as error:
            self.end(error)
        self.end(None)

    def wait(self, timeout: timedelta | None = None) -> bool:
        limit = timeout or self._timeout
        deadline = time.monotonic() + limit.total_seconds()
        what = f"A receive with tag {self.label[1]} from the ranks {list(self.sources)}"
        # Once a message is being read, the JVM has a deadline for it.
        while not self.ended.wait(min(_CHECK_SECONDS, limit.total_seconds())):
            if time.monotonic() >= deadline:
                self._mailbox.cancel(self, f"{what} has timed out after {limit}.")
            elif self._mailbox.have_left(list(self.sources)):
                self._mailbox.cancel(self, f"{what} cannot end: they have left process_group.")
        return super().wait()

    def _source_rank(self) -> int:
        return self._source

    source_rank = _source_rank


class Mailbox:
    """A rank's messages in all groups. Peers are ranks of the gang.

    :param sent_before_leaving: how many messages a rank has sent here; None while it may send more
    """

    def __init__(
        self, connections: Connections, sent_before_leaving: Callable[[int], int | None]
    ) -> None:
        size = connections.world.size
        self.sent, self._received = [0] * size, [0] * size
        self._connections, self._sent_before_leaving = connections, sent_before_leaving
        self._connect = connections.subgroup(range(size))
        self._changed = threading.Condition()
        self._senders: dict[int, CallThread] = {}
        self._reader: threading.Thread | None = None
        self._posted: list[Receive] = []
        self._unmatched: list[tuple[int, Label, NDArray[np.int8]]] = []
        self._active_at, self._closed = 0.0, False

    def send(self, tensor: Tensor, label: Label, peer: int, timeout: timedelta | None) -> Work:
        def call(comm: Communicator) -> None:
            data = as_bytes(tensor.contiguous())
            comm.batch_send_recv(Transfer.send(each, peer) for each in ([*label, data.size], data))

        with self._changed:
            if peer not in self._senders:
                self._senders[peer] = CallThread(self._connections, self._connect)
            self.sent[peer] += 1
            return self._senders[peer].submit(call, [tensor], timeout)

    def receive(
        self, tensor: Tensor, label: Label, sources: dict[int, int], timeout: timedelta | None
    ) -> Receive:
        limit = timeout or timedelta(seconds=self._connections.world._channel.timeout)
        receive = Receive(self, tensor, label, sources, limit)
        with self._changed:
            for i, (peer, its_label, data) in enumerate(self._unmatched):
                if its_label == label and peer in sources:
                    del self._unmatched[i]
                    _fill_from(receive, peer, data)
                    return receive
            self._posted.append(receive)
            self._active_at = time.monotonic()
            self._reader = self._reader or self._connections.start(self._read_all)
            self._changed.notify()
        return receive

    def cancel(self, receive: Receive, reason: str) -> None:
        with self._changed:
            if receive in self._posted:
                self._posted.remove(receive)
                receive.end(CollectiveError(reason))

    def have_left(self, peers: Sequence[int]) -> bool:
        """Whether no more messages will come from those peers."""
        return all(self._sent_before_leaving(peer) == self._received[peer] for peer in peers)

    def _read_all(self) -> None:
        try:
            comm = self._connect()
            while peers := self._awaited_peers():
                for peer in await_senders(comm, peers, self._active_at):
                    self._read(comm, peer)
        except Exception as error:
            with self._changed:
                failed, self._posted, self._reader = self._posted, [], None
            for receive in failed:
                receive.end(error)

    def _awaited_peers(self) -> list[int]:
        """Waits for a receive. Gives no peers once the mailbox is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._posted or self._closed)
            return [] if self._closed else list({p for each in self._posted for p in each.sources})

    def _read(self, comm: Communicator, peer: int) -> None:
        group, tag, size = comm.receive(np.zeros(3, np.int64), peer).tolist()
        label = (group, tag)
        if receive := self._take_posted(peer, label):
            receive.fill(peer, size, lambda room: comm.receive(room, peer))
        else:
            data = comm.receive(np.empty(size, np.int8), peer)
            with self._changed:
                if receive := self._take_posted(peer, label):
                    _fill_from(receive, peer, data)
                else:
                    self._unmatched.append((peer, label, data))
        self._received[peer] += 1
        self._active_at = time.monotonic()

    def _take_posted(self, peer: int, label: Label) -> Receive | None:
        with self._changed:
            for i, receive in enumerate(self._posted):
                if receive.label == label and peer in receive.sources:
                    return self._posted.pop(i)
        return None

    def drain(self) -> None:
        for sender in self._senders.values():
            sender.drain()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        for sender in self._senders.values():
            sender.close()


def _fill_from(receive: Receive, peer: int, data: NDArray[np.int8]) -> None:
    receive.fill(peer, data.size, lambda room: np.copyto(room, data))
