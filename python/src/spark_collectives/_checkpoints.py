"""Saves and restores pickles on the driver. WorkerCheckpoints.java is the other end."""

from __future__ import annotations

from typing import NamedTuple

from spark_collectives._channel import Channel, Code, halves, request

_PART_BYTES = 1 << 20


class Checkpoints(NamedTuple):
    """A group's named checkpoints. All methods are collective calls."""

    channel: Channel
    group: int

    def is_due(self, size: int) -> bool:
        """Whether a loop that saves by itself should now save its state of about that size."""
        with self.channel.lock:
            return bool(self.channel.ask(request([Code.CHECKPOINT_DUE, self.group, *halves(size)])))

    def save(self, name: str, data: bytes) -> None:
        """Keeps rank 0's bytes, or raises ValueError on all ranks."""
        with self.channel.lock:
            self.channel.ask(request([Code.CHECKPOINT, self.group], name.encode()))
            for start in range(0, len(data), _PART_BYTES):
                self.channel.ask(request([], data[start : start + _PART_BYTES]))
            self.channel.ask(request([]))

    def load(self, name: str) -> bytearray:
        """The bytes that were last saved; none if there is no such checkpoint."""
        data = bytearray()
        with self.channel.lock:
            part = self.channel.ask(request([Code.RESTORE, self.group], name.encode()))
            while part:
                data += part
                part = self.channel.ask(b"")
        return data
