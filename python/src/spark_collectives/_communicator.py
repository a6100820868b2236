"""The collectives on NumPy arrays. The rank in the JVM makes each call, and checks it."""

from __future__ import annotations

import numbers
import operator
import pickle
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from spark_collectives._arguments import int32
from spark_collectives._channel import Channel, Code, halves, request
from spark_collectives._checkpoints import Checkpoints
from spark_collectives._memory import DTYPES, SharedMemory, check_array
from spark_collectives._operands import count_list, output_array, readable, reducer, writable

T = TypeVar("T")
Number = TypeVar("Number", int, float)

_HEADER_INTS = 18  # As in TensorBytes.java.
# Up to this magnitude, the sum of all ranks' ints is exact as a float.
_MAX_EXACT = 2**37
_USERS_STATE = "state"


class Transfer(NamedTuple):
    """One send or receive of :meth:`Communicator.batch_send_recv`."""

    array: NDArray[Any]
    peer: int
    is_send: bool

    @classmethod
    def send(cls, a: ArrayLike, peer: int) -> Transfer:
        """A transfer that sends ``a`` to rank ``peer``."""
        return cls(readable(a, "a"), int32(peer, "peer"), True)

    @classmethod
    def receive(cls, a: NDArray[Any], peer: int) -> Transfer:
        """A transfer that fills ``a`` from rank ``peer``."""
        return cls(writable(a, "a"), int32(peer, "peer"), False)


class Communicator:
    """One rank's end of a group of ranks, as a gang's function is given it.

    Every rank must make the same collective calls in the same order, and unless a call says
    otherwise with arrays of one dtype and shape. Arrays are split and joined along axis 0, and
    counts are rows. ``op`` is sum, prod, min, max, avg, or for integers band, bor or bxor.

    A bad argument raises TypeError or ValueError before anything is sent. Any other failure
    raises CollectiveError on every rank.
    """

    def __init__(
        self, channel: Channel, memory: SharedMemory, group: int, rank: int, size: int
    ) -> None:
        self._channel = channel
        self._memory = memory
        self._group = group
        self._checkpoints = Checkpoints(channel, group)
        # The user's checkpoints in all attempts so far, and the library's loops since the last.
        self._position = (0, 0)
        self._subgroups: Counter[tuple[int, ...]] = Counter()
        self.rank = rank
        self.size = size

    def __repr__(self) -> str:
        return f"Communicator(rank {self.rank} of {self.size})"

    def __reduce__(self) -> str:
        raise TypeError("A communicator cannot leave its rank, so it cannot be pickled.")

    def log(self, message: object) -> None:
        """Prints the message on the driver, with this rank's number. Not a collective call."""
        self._channel.tell(Code.LOG, str(message))

    def progress(self, done: int, total: int, **values: object) -> None:
        """Says that ``done`` of ``total`` steps are done. Not a collective call.

        After two seconds the driver shows a bar with the time left and the values, such as
        ``loss=0.25``. The lowest rank that calls this is shown.
        """
        if operator.index(done) < 0 or operator.index(total) < 1:
            raise ValueError(f"progress is {done} of {total}; expected 0 or more of 1 or more.")
        text = ", ".join(f"{name} {_shown(value)}" for name, value in values.items())
        self._channel.tell(Code.PROGRESS, text, *halves(int(done)), *halves(int(total)))

    def checkpoint(self, state: object) -> None:
        """Saves rank 0's state on the driver, by pickle, for :meth:`restore` in a later attempt.

        It replaces the last checkpoint, and goes when ``run`` ends. Beyond the setting
        ``maxCheckpointSize``, or in a lazy call, all ranks get a ValueError.
        """
        number = self._position[0] + 1
        data = pickled((number, state)) if self.rank == 0 else b""
        self._users_checkpoints().save(_USERS_STATE, data)
        self._position = (number, 0)

    def restore(self) -> Any:
        """Gives every rank the state of the last :meth:`checkpoint`, or None before the first.

        The attempt that saved it may have had another number of ranks.
        """
        data = self._users_checkpoints().load(_USERS_STATE)
        if not data:
            return None
        number, state = pickle.loads(data)
        self._position = (number, 0)
        return state

    def _users_checkpoints(self) -> Checkpoints:
        if self._group != 0:
            raise ValueError(
                "This communicator is from a split; expected the gang's own, because a gang has "
                "one checkpoint."
            )
        return self._checkpoints

    def _next_loop(self) -> str | None:
        """Names a loop that resumes by itself, alike in every attempt. None on a split's group."""
        self._position = (self._position[0], self._position[1] + 1)
        return f"loop {self._position}" if self._group == 0 else None

    def allocate(self, shape: int | Sequence[int], dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """Zeros in shared memory, which calls use without a copy. Not a collective call."""
        sizes = [int32(size, "shape") for size in np.atleast_1d(shape).tolist()]
        if min(sizes, default=0) < 0:
            raise ValueError(f"shape is {shape}; expected no negative sizes.")
        kind = np.dtype(dtype)
        check_array(kind, sizes, "The array")
        if 0 in sizes:
            return np.zeros(sizes, kind)
        with self._channel.lock:
            return self._memory.allocate(kind, int(np.prod(sizes)))[1].reshape(sizes)

    def all_reduce(self, a: NDArray[Any], op: str = "sum") -> NDArray[Any]:
        """Reduces all ranks' arrays in place, and returns ``a``. Every rank gets the same bits."""
        self._call(Code.ALL_REDUCE, {"a": writable(a, "a")}, "b", reducer(op))
        return a

    def reduce(self, a: NDArray[Any], op: str = "sum", root: int = 0) -> NDArray[Any]:
        """Reduces in place at the root, and returns ``a``. Elsewhere it is unchanged."""
        at_root = int32(root, "root") == self.rank
        given = writable(a, "a") if at_root else readable(a, "a")
        self._call(Code.REDUCE, {"a": given}, "b" if at_root else "r", reducer(op), root)
        return a

    def scan(self, a: NDArray[Any], op: str = "sum") -> NDArray[Any]:
        """Replaces rank r's array by the reduction over ranks 0 to r, and returns it."""
        self._call(Code.SCAN, {"a": writable(a, "a")}, "b", reducer(op))
        return a

    def broadcast(self, a: NDArray[Any], root: int = 0) -> NDArray[Any]:
        """Fills every rank's array from the root's, and returns it."""
        at_root = int32(root, "root") == self.rank
        given = readable(a, "a") if at_root else writable(a, "a")
        self._call(Code.BROADCAST, {"a": given}, "r" if at_root else "w", root)
        return a

    def reduce_scatter(
        self,
        a: ArrayLike,
        op: str = "sum",
        counts: Sequence[int] | None = None,
        out: NDArray[Any] | None = None,
    ) -> NDArray[Any]:
        """This rank's block of the reduction: ``counts[rank]`` rows, or else an even share.

        The first ``len(a) % size`` ranks then get one more row.
        """
        data = np.atleast_1d(readable(a, "a"))
        listed = count_list(counts, "counts", self.size)
        even = len(data) // self.size + (self.rank < len(data) % self.size)
        out = output_array(out, data, listed[1 + self.rank] if listed else even)
        self._call(Code.REDUCE_SCATTER, {"a": data, "out": out}, "rw", reducer(op), *listed)
        return out

    def all_gather(
        self, a: ArrayLike, counts: Sequence[int] | None = None, out: NDArray[Any] | None = None
    ) -> NDArray[Any]:
        """Joins all ranks' arrays in rank order. With ``counts``, rank r has ``counts[r]`` rows."""
        data = np.atleast_1d(readable(a, "a"))
        listed = count_list(counts, "counts", self.size)
        out = output_array(out, data, sum(listed[1:]) if listed else len(data) * self.size)
        self._call(Code.ALL_GATHER, {"a": data, "out": out}, "rw", *listed)
        return out

    def all_gather_v(self, a: ArrayLike) -> list[NDArray[Any]]:
        """Every rank's array, in rank order. They have one dtype and any shapes."""
        return self._call(Code.ALL_GATHER_V, {"a": readable(a, "a")}, "r")

    def all_to_all(
        self,
        a: ArrayLike,
        send_counts: Sequence[int] | None = None,
        receive_counts: Sequence[int] | None = None,
        out: NDArray[Any] | None = None,
    ) -> NDArray[Any]:
        """Sends the r-th block to rank r, and joins what arrives in rank order.

        The blocks are equal, unless both lists of counts are given.
        """
        if (send_counts is None) != (receive_counts is None):
            raise ValueError("Give both send_counts and receive_counts, or use all_to_all_v.")
        data = np.atleast_1d(readable(a, "a"))
        sent = count_list(send_counts, "send_counts", self.size)
        received = count_list(receive_counts, "receive_counts", self.size)
        out = output_array(out, data, sum(received[1:]) if received else len(data))
        self._call(Code.ALL_TO_ALL, {"a": data, "out": out}, "rw", *sent, *received)
        return out

    def all_to_all_v(self, parts: Iterable[ArrayLike]) -> list[NDArray[Any]]:
        """Sends ``parts[r]`` to rank r, and gives what each sent here: one dtype, any shapes."""
        named = {f"parts[{i}]": readable(part, f"parts[{i}]") for i, part in enumerate(parts)}
        return self._call(Code.ALL_TO_ALL_V, named, "r" * len(named))

    def gather(self, a: ArrayLike, root: int = 0) -> NDArray[Any]:
        """Joins arrays of equal shape at the root. The other ranks get an array with no rows."""
        data = np.atleast_1d(readable(a, "a"))
        out = output_array(
            None, data, len(data) * self.size if int32(root, "root") == self.rank else 0
        )
        self._call(Code.GATHER, {"a": data, "out": out}, "rw", root)
        return out

    def scatter(self, a: ArrayLike | None, root: int = 0) -> NDArray[Any]:
        """This rank's even share of the rows of the root's array. Only the root needs an array."""
        given = {"a": readable(a, "a")} if int32(root, "root") == self.rank else {}
        return self._call(Code.SCATTER, given, "r", root)[0]

    def barrier(self) -> None:
        """Returns when every rank has called it."""
        self._call(Code.BARRIER, {}, "")

    def send(self, a: ArrayLike, peer: int) -> None:
        """Sends ``a`` to rank ``peer``. For a large array it waits until the peer receives it."""
        self.batch_send_recv([Transfer.send(a, peer)])

    def receive(self, a: NDArray[Any], peer: int) -> NDArray[Any]:
        """Fills ``a`` from rank ``peer``, and returns it. Its dtype and size are the sender's."""
        self.batch_send_recv([Transfer.receive(a, peer)])
        return a

    def batch_send_recv(self, transfers: Iterable[Transfer]) -> None:
        """Runs all transfers at once, so that no order or size of them can deadlock."""
        every = list(transfers)
        for each in every:
            if not isinstance(each, Transfer):
                raise TypeError(
                    f"transfers has a {type(each).__name__}; expected Transfer.send(a, peer) or "
                    "Transfer.receive(a, peer)."
                )
        self._call(
            Code.BATCH_SEND_RECV,
            {f"The array of transfer {i}": each.array for i, each in enumerate(every)},
            "".join("r" if each.is_send else "w" for each in every),
            *(number for each in every for number in (each.is_send, each.peer)),
        )

    def split(self, color: int, key: int = 0) -> Communicator:
        """Groups the ranks that give the same color, ordered by key and then by rank.

        The new group's connections stay open until the gang ends, so do not split in a loop.
        """
        (made,) = self._call(Code.SPLIT, {}, "", int32(color, "color"), int32(key, "key"))
        return Communicator(self._channel, self._memory, *made.tolist())

    def broadcast_object(self, value: T, root: int = 0) -> T:
        """Gives every rank the root's object, by pickle. The other ranks' values are ignored."""
        mine = pickled(value) if int32(root, "root") == self.rank else b""
        return cast(T, self._objects(Code.BROADCAST_OBJECT, mine, root)[0])

    def all_gather_objects(self, value: T) -> list[T]:
        """Every rank's object, in rank order, by pickle."""
        return self._objects(Code.ALL_GATHER_OBJECTS, pickled(value))

    def gather_objects(self, value: T, root: int = 0) -> list[T]:
        """Every rank's object at the root, in rank order; an empty list on the other ranks."""
        return self._objects(Code.GATHER_OBJECTS, pickled(value), int32(root, "root"))

    def sum(self, value: Number) -> Number:
        """The sum of all ranks' numbers: an exact int if all are ints, and else a float."""
        return self._scalar(value, "sum")

    def min(self, value: Number) -> Number:
        """The least of all ranks' numbers: an int if all are ints, and else a float."""
        return self._scalar(value, "min")

    def max(self, value: Number) -> Number:
        """The greatest of all ranks' numbers: an int if all are ints, and else a float."""
        return self._scalar(value, "max")

    def mean(self, value: float) -> float:
        """The mean of all ranks' numbers."""
        return float(self.all_reduce(np.array([_number(value)], np.float64), "avg")[0])

    def _scalar(self, value: Number, op: str) -> Number:
        # Flags travel with the number: an empty rank often has the int 0 where others have floats.
        number = _number(value)
        is_float = isinstance(number, float)
        sign = -1 if op == "min" else 1
        marked = np.array([number, sign * is_float, sign * (abs(number) > _MAX_EXACT)], np.float64)
        total, any_float, any_large = self.all_reduce(marked, op).tolist()
        if any_float or not any_large:
            return cast(Number, total if any_float else int(total))
        if op != "sum":
            return cast(Number, self.all_reduce(np.array([number], np.int64), op).item())
        high, low = self.all_reduce(np.array(divmod(number, 2**32), np.int64)).tolist()
        return cast(Number, high * 2**32 + low)

    def _objects(self, code: Code, mine: bytes, *arguments: int) -> list[Any]:
        pickles = self._call(code, {}, "", *arguments, payload=mine)
        return [pickle.loads(each.data) for each in pickles]

    def _call(
        self,
        code: Code,
        arrays: Mapping[str, NDArray[Any]],
        uses: str,
        *arguments: int,
        payload: bytes = b"",
    ) -> list[NDArray[Any]]:
        """``uses`` says of each array whether it is read (r), written (w) or both (b)."""
        with self._channel.lock:
            places, copies = self._memory.place(arrays)
            operands = list(zip(arrays.values(), copies, uses))
            for array, copy, use in operands:
                if copy is not None and use != "w":
                    copy[...] = array
            headers = self._channel.ask(request([code, self._group, *places, *arguments], payload))
            for array, copy, use in operands:
                if copy is not None and use != "r":
                    array[...] = copy
            return self._results(headers) if headers else []

    def _results(self, headers: bytes) -> list[NDArray[Any]]:
        results = []
        for header in np.frombuffer(headers, "<i4").reshape(-1, _HEADER_INTS).tolist():
            results.append(np.empty(header[2 : 2 + header[1]], DTYPES[header[0]]))
            self._channel.read_into(results[-1].reshape(-1).view(np.uint8))
        return results


def pickled(value: object) -> bytes:
    """Pickles even functions and classes that the reader cannot import."""
    from pyspark import cloudpickle

    return bytes(cloudpickle.dumps(value))  # type: ignore[no-untyped-call]


def _shown(value: Any) -> str:
    plain = value.item() if getattr(value, "ndim", None) == 0 else value
    return f"{plain:.6g}" if isinstance(plain, float) else str(plain)


def _number(value: Any) -> float:
    plain = value.item() if getattr(value, "ndim", None) == 0 else value
    if not isinstance(plain, numbers.Real):
        raise TypeError(f"value is a {type(value).__name__}; expected a number. Use all_reduce.")
    if isinstance(plain, int) and not -(2**63) <= plain < 2**63:
        raise ValueError(f"value is {plain}; expected a float, or a whole number of 64 bits.")
    return plain if isinstance(plain, int) else float(plain)
