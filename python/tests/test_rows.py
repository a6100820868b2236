"""A rank's rows as matrices with missing values, and as minibatches."""

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors

import spark_collectives as collectives


def test_columns_side_by_side_with_nulls_as_nan(classic):
    def read(comm, rows):
        with pytest.raises(ValueError, match="expected floats"):
            rows.to_numpy("n", int, nulls_as_nan=True)
        every = rows.to_numpy(["id", "n", "flag", "pair"], nulls_as_nan=True)
        return comm.gather_objects((every, rows.to_numpy(["id", "id"])))

    # The first rank has only a null vector, and the last no row.
    df = classic.createDataFrame(
        classic.sparkContext.parallelize(
            [[(0, None, True, None)], [(1, 5, None, None), (2, 6, False, [None, 0.5])], []], 3
        ).flatMap(lambda rows: rows),
        "id long, n int, flag boolean, pair array<float>",
    )
    every, ids = map(np.concatenate, zip(*collectives.run(df, read, ranks=3)))
    nan = np.nan
    expected = [[0, nan, 1, nan, nan], [1, 5, nan, nan, nan], [2, 6, 0, nan, 0.5]]
    np.testing.assert_array_equal(every, expected)
    np.testing.assert_array_equal(ids, np.array([[0, 0], [1, 1], [2, 2]]), strict=True)


@pytest.mark.parametrize("kept", ["true", "id < 1003 OR id % 500 = 0", "id > 3900", "id = 1500"])
def test_batches_have_every_row_once_in_equally_many_steps(classic, kept):
    def epochs(comm, rows):
        batches = rows.batches(32, ["id", ["x", "id"]], shuffle=True)
        passes = [list(batches), list(batches)]
        assert len(batches) == len(passes[0])
        seeded = [np.concatenate([*rows.batches(7, "id", True, seed=3)]) for _ in range(2)]
        np.testing.assert_array_equal(*seeded)
        return comm.gather_objects(passes)

    df = classic.range(0, 4000, 1, 4).where(kept).selectExpr("id", "id / 2 AS x")
    expected = sorted(row.id for row in df.collect())
    by_rank, orders = collectives.run(df, epochs), []
    for epoch in zip(*by_rank):
        assert {len(steps) for steps in epoch} == {-(-len(expected) // (4 * 32))}
        sizes = [len(ids) for steps in epoch for ids, _ in steps]
        assert max(sizes) <= min(32, min(sizes) + 1)
        ids, x = map(np.concatenate, zip(*(batch for steps in epoch for batch in steps)))
        assert sorted(ids) == expected
        np.testing.assert_array_equal(x, np.column_stack([ids / 2, ids]).astype("f4"), strict=True)
        orders.append(list(ids))
    assert orders[0] != orders[1] or len(expected) == 1


def test_vectors_come_back_as_they_were(spark):
    vectors = [Vectors.dense(1, 2), None, Vectors.sparse(2, [], []), Vectors.sparse(2, {1: 3})]
    df = spark.createDataFrame(enumerate(vectors), ["id", "v"]).coalesce(1)

    def unchanged(comm, batches):
        for batch in batches:
            indices = [each and each["indices"] for each in batch["v"].to_pylist()]
            assert indices == [None, None, [], [1]]
            yield batch

    assert collectives.map_in_arrow(df, unchanged, df.schema).collect() == df.collect()
