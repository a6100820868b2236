"""The calls of a Python rank. Expected values come from NumPy, on all ranks' inputs."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spark_collectives as collectives
from spark_collectives import Transfer


def on_each(spark, f, ranks=3, **keywords):
    """What each rank's ``f(comm)`` gives."""

    def gathering(comm, rows):
        return comm.gather_objects(f(comm))

    return collectives.run(spark.range(0, ranks, 1, ranks), gathering, ranks, **keywords)


@pytest.mark.parametrize(("ranks", "transport"), [(2, "auto"), (3, "auto"), (3, "tcp")])
def test_repeated_calls_with_counts_move_each_rounds_values(classic, ranks, transport):
    def check(comm):
        for unit in [1, 1, 1, 9000, 9000, 1, 200_000, 200_000, 9000]:
            step = comm.max(np.random.randint(1000))
            counts = [unit * rank for rank in range(ranks)]
            blocks = [np.arange(counts[rank]) + step + rank for rank in range(ranks)]
            assert_array_equal(comm.all_gather(blocks[comm.rank], counts), np.concatenate(blocks))
            found = comm.all_to_all(
                np.concatenate(blocks) * comm.rank, counts, [counts[comm.rank]] * ranks
            )
            assert_array_equal(found, np.outer(range(ranks), blocks[comm.rank]).ravel())
        return True

    assert on_each(classic, check, ranks, options={"transport": transport}) == [True] * ranks


@pytest.mark.parametrize("kind", ["ordinary", "allocated", "strided", "mixed"])
def test_every_call(classic, kind):
    def check(comm):
        rank, size = comm.rank, comm.size

        def hold(values):
            own = ["ordinary", "allocated", "strided"][rank] if kind == "mixed" else kind
            if own == "ordinary":
                return values.copy()
            if own == "strided":
                held = np.empty((2 * len(values), *values.shape[1:]), values.dtype, "F")[::2]
            else:
                held = comm.allocate((len(values) + 1, *values.shape[1:]), values.dtype)[1:]
            held[...] = values
            return held

        checked = 0
        for dtype in ["int8", "int32", "int64", "float16", "float32", "float64"]:
            for rows in [0, 6, 60_000 if dtype == "float32" else 9]:
                every = np.random.default_rng(rows).integers(-4, 5, (size, rows, 2)).astype(dtype)
                mine, total = every[rank], every.sum(0, dtype)
                counts = [rows - rows // 3, 0, rows // 3]
                starts = np.cumsum([0, *counts])
                block = slice(starts[rank], starts[rank + 1])
                a = hold(mine)
                assert comm.all_reduce(a) is a
                pairs = [
                    (a, total),
                    (comm.all_reduce(hold(mine), "prod"), every.prod(0, dtype)),
                    (comm.all_reduce(hold(mine), "MIN"), every.min(0)),
                    (comm.reduce(hold(mine), "max", 1), every.max(0) if rank == 1 else mine),
                    (comm.scan(hold(mine)), every[: rank + 1].sum(0, dtype)),
                    (comm.broadcast(hold(mine), root=2), every[2]),
                    (comm.reduce_scatter(hold(mine[1:])), np.array_split(total[1:], size)[rank]),
                    (comm.reduce_scatter(hold(mine), counts=counts), total[block]),
                    (comm.all_gather(hold(mine)), np.concatenate(every)),
                    (comm.all_gather(hold(total[block]), counts, hold(mine)), total),
                    (
                        comm.all_to_all(hold(mine)),
                        np.concatenate([np.split(each, size)[rank] for each in every]),
                    ),
                    (
                        comm.all_to_all(hold(mine), counts, [counts[rank]] * size),
                        np.concatenate(every[:, block]),
                    ),
                    (comm.gather(hold(mine), 1), np.concatenate(every) if rank == 1 else mine[:0]),
                    (
                        comm.scatter(hold(mine) if rank == 2 else None, 2),
                        np.split(every[2], size)[rank],
                    ),
                    *zip(
                        comm.all_gather_v(hold(mine[rank:])),
                        [every[peer, peer:] for peer in range(size)],
                    ),
                    *zip(
                        comm.all_to_all_v([hold(mine[peer:]) for peer in range(size)]),
                        every[:, rank:],
                    ),
                ]
                inbox = hold(mine)
                after, before = (rank + 1) % size, (rank - 1) % size
                comm.batch_send_recv([Transfer.receive(inbox, before), Transfer.send(mine, after)])
                pairs.append((inbox, every[before]))
                if rank == 0:
                    comm.send(hold(mine), 2)
                elif rank == 2:
                    pairs.append((comm.receive(hold(mine), 0), every[0]))
                for found, expected in pairs:
                    assert_array_equal(found, expected, strict=True)
                checked += 1
        return checked

    assert on_each(classic, check) == [18] * 3


def test_scalars_objects_and_groups(spark):
    def calls(comm):
        rank = comm.rank
        comm.barrier()
        part = comm.split(rank % 2, key=-rank)
        return {
            "scalars": [comm.sum(rank), comm.min(rank - 0.5), comm.max(rank), comm.mean(rank)],
            "large": comm.sum(2**60 + rank),
            "an empty rank's 0": comm.sum(np.float32(0.25) if rank else 0),
            "bits": comm.all_reduce(np.array(1 << rank), "bor").item(),
            "broadcast": comm.broadcast_object(lambda: rank, root=1)(),
            "gathered": comm.all_gather_objects({"rank": rank}),
            "part": (part.rank, part.size, part.sum(10**rank)),
        }

    found = on_each(spark, calls)
    assert [each.pop("part") for each in found] == [(1, 2, 101), (0, 1, 10), (0, 2, 101)]
    expected = {
        "scalars": [3, -0.5, 2, 1.0],
        "large": 3 * 2**60 + 3,
        "an empty rank's 0": 0.5,
        "bits": 7,
        "broadcast": 1,
        "gathered": [{"rank": rank} for rank in range(3)],
    }
    assert repr(found) == repr([expected] * 3)


def test_the_bits_depend_on_neither_memory_nor_transport(classic, tmp_path):
    def sums(comm):
        values = np.random.default_rng(comm.rank).normal(size=300_001).astype(np.float32)
        shared = comm.allocate(values.shape, values.dtype)
        shared[:] = values
        return comm.all_reduce(values), np.array(comm.all_reduce(shared))

    found = on_each(classic, sums)
    found += on_each(classic, sums, options={"internal.sharedFolder": tmp_path / "missing"})
    assert len({each.tobytes() for pair in found for each in pair}) == 1
    expected = sum(np.random.default_rng(rank).normal(size=300_001) for rank in range(3))
    np.testing.assert_allclose(found[0][0], expected, atol=1e-5)


def test_bad_arguments_are_refused_by_name_and_the_gang_goes_on(classic):
    def attempts(comm):
        ones, frozen = np.ones(4), np.broadcast_to(1.0, 4)
        masked = np.ma.array(ones)
        for call, error, message in [
            (lambda: comm.all_reduce([1.0]), TypeError, "a is a list; expected a NumPy array"),
            (lambda: comm.all_reduce(frozen), ValueError, "a is read-only"),
            (lambda: comm.all_reduce(masked), TypeError, "a is a masked array"),
            (lambda: comm.all_reduce(ones.astype("u1")), TypeError, "a has the dtype uint8"),
            (lambda: comm.all_reduce(ones.astype(">f8")), TypeError, "a has the dtype >f8"),
            (lambda: comm.all_reduce(ones, "add"), ValueError, "op is 'add'; expected one of sum"),
            (lambda: comm.all_reduce(ones, "band"), ValueError, "BAND"),
            (lambda: comm.all_gather(ones, out=frozen), ValueError, "out is read-only"),
            (
                lambda: comm.all_gather(ones, out=np.ones(5)),
                ValueError,
                r"^out is FLOAT64\[5\]; expected 8",
            ),
            (lambda: comm.all_gather(ones, [4]), ValueError, r"counts is \[4\]"),
            (lambda: comm.all_to_all(ones[1:]), ValueError, "^a has 3 rows; .* Use all_to_all_v"),
            (lambda: comm.broadcast(ones, root=2), ValueError, "root is 2"),
            (lambda: comm.send(ones, 0.5), TypeError, "peer is 0.5"),
            (lambda: comm.sum(ones), TypeError, "value is a ndarray"),
            (lambda: comm.allocate(2**29), ValueError, "expected less than 2 GiB"),
        ]:
            with pytest.raises(error, match=message):
                call()
        return comm.all_gather(frozen).tolist()

    assert on_each(classic, attempts, ranks=2) == [[1.0] * 8] * 2


def test_allocated_arrays_are_freed(classic):
    def peak(comm):
        import shutil

        before, most = shutil.disk_usage("/dev/shm").used, 0
        for _ in range(48):
            comm.all_reduce(comm.allocate(32 << 20, np.int8))
            most = max(most, shutil.disk_usage("/dev/shm").used - before)
        return most

    assert 32 << 20 <= on_each(classic, peak, ranks=1)[0] < 1 << 30


def test_without_room_in_dev_shm_arrays_lie_on_no_disk_and_are_freed(classic, tmp_path):
    def regions(comm):
        import os

        # The worker's parent is Spark's daemon, whose parent is the executor.
        with open(f"/proc/{os.getppid()}/stat") as stat:
            executor = stat.read().rsplit(")", 1)[1].split()[1]
        for _ in range(9):
            values = comm.allocate(8 << 20, np.int8)
            values[:] = 1
            assert (comm.all_reduce(values) == comm.size).all()
        with open(f"/proc/{executor}/maps") as maps:
            return [
                line.split(maxsplit=5)[5]
                for line in maps
                if " rw-s " in line and "spark-coll" in line
            ]

    (found,) = on_each(classic, regions, 1, options={"internal.sharedFolder": tmp_path / "missing"})
    own = [path for path in found if not path.startswith("/dev/shm")]
    assert 1 <= len(own) <= 2
    assert all(path.startswith("/memfd:") for path in own)


def test_sums_of_numbers_are_exact_and_means_do_not_overflow(classic):
    def reduced(comm):
        large = [
            ("i1", 100),
            ("i4", 2 * 10**9),
            ("i8", 2**63 - 1),
            ("f2", 40_000),
            ("f4", 2.0**127),
        ]
        for kind, value in large:
            assert comm.all_reduce(np.array([value, -value], kind), "avg").tolist() == [
                value,
                -value,
            ]
        return comm.sum(2**62 + comm.rank), comm.sum(-(2**63)), comm.max(2**62 + comm.rank)

    assert on_each(classic, reduced) == [(3 * 2**62 + 3, -3 * 2**63, 2**62 + 2)] * 3
