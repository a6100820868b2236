"""mc2.nearest beside NumPy in float64."""

import numpy as np
import pytest

from spark_collectives import mc2


def frame(spark, vectors, key, column, partitions):
    rows = [(i, vector.tolist()) for i, vector in enumerate(vectors)]
    table = spark.createDataFrame(rows, f"{key} long, {column} array<float>")
    return table.repartition(partitions)


def scores(queries, items, metric):
    q, v = queries.astype(np.float64), items.astype(np.float64)
    if metric == "l2":
        return np.linalg.norm(q[:, None] - v, axis=2)
    norms = np.outer(np.linalg.norm(q, axis=1), np.linalg.norm(v, axis=1))
    return q @ v.T / (norms if metric == "cosine" else 1)


@pytest.mark.parametrize(("metric", "ranks"), [("l2", None), ("cosine", 3), ("dot", None)])
def test_near_duplicates_far_from_the_origin(spark, metric, ranks):
    random = np.random.default_rng(0)
    centres = random.normal(0, 300, (3, 24))
    queries, items = (
        (centres[np.arange(count) % 3] + random.normal(0, 0.05, (count, 24))).astype(np.float32)
        for count in (30, 900)
    )
    found = mc2.nearest(
        frame(spark, queries, "id", "x", 3),
        frame(spark, items, "item", "y", 5),
        k=4,
        metric=metric,
        query_col="x",
        item_col="y",
        score_col="s",
        ranks=ranks,
    )
    assert found.columns == ["id", "x", "item", "y", "s"]
    rows = sorted(found.collect(), key=lambda row: row.id)
    exact = scores(queries, items, metric)
    best = np.argsort(exact if metric == "l2" else -exact)[:, :4]
    assert [row.item for row in rows] == best.ravel().tolist()
    assert [row.y for row in rows] == items[best.ravel()].tolist()
    expected = np.take_along_axis(exact, best, axis=1).ravel()
    np.testing.assert_allclose([row.s for row in rows], expected, rtol=1e-14)


def test_a_table_is_matched_with_itself(spark):
    points = spark.range(6).selectExpr("id", "array(id * id) AS v")
    pairs = mc2.nearest(points, points, k=2, query_col="v").toDF("a", "q", "b", "v", "score")
    found = pairs.where("a != b").select("a", "b").collect()
    assert [tuple(row) for row in found] == [(0, 1), (1, 0), (2, 1), (3, 2), (4, 3), (5, 4)]


def test_bad_input_is_named(spark):
    queries = spark.sql("SELECT array(1f, 2f) AS q")
    items = spark.sql("SELECT array(1f, float('NaN')) AS v")
    with pytest.raises(ValueError, match="k is 0"):
        mc2.nearest(queries, items, k=0)
    with pytest.raises(ValueError, match="expected l2, cosine or dot"):
        mc2.nearest(queries, items, metric="manhattan")
    with pytest.raises(TypeError, match="items is a list"):
        mc2.nearest(queries, [[1.0, 2.0]])
    with pytest.raises(Exception, match=r"'items\.v' holds a vector with NaN at index 1"):
        mc2.nearest(queries, items).collect()


def test_the_aliases_of_the_inputs_resolve(spark):
    points = spark.range(3).selectExpr("id", "array(id * id) AS v")
    pairs = mc2.nearest(points.alias("a"), points.alias("b"), k=2, query_col="v")
    found = pairs.where("a.id != b.id").select("a.id", "b.id").collect()
    assert [tuple(row) for row in found] == [(0, 1), (1, 0), (2, 1)]
    doubled = mc2.grouped_matmul(points.alias("p"), np.array([[2.0]]), input_col="v")
    assert [tuple(row) for row in doubled.select("p.id", "y").collect()][2] == (2, [8.0])
    others = spark.range(1).selectExpr("id", "array(0) AS v")
    both = mc2.nearest(points, others, k=1, query_col="v").select(points["id"], others["id"])
    assert [tuple(row) for row in both.collect()] == [(0, 0), (1, 0), (2, 0)]


def clustered(spark, count=400):
    """Rows near 40 centres, with the columns id, v and country, and their vectors."""
    random = np.random.default_rng(1)
    centres = random.normal(size=(40, 16))
    x = (centres[np.arange(count) % 40] + random.normal(0, 0.1, (count, 16))).astype(np.float32)
    return frame(spark, x, "id", "v", 3).selectExpr("*", "string(id % 3) AS country"), x


@pytest.mark.parametrize(("k", "ranks"), [(2, None), (None, 2)])
def test_conditions(spark, k, ranks):
    table, x = clustered(spark)
    found = mc2.nearest(
        table,
        table,
        k=k,
        query_col="v",
        metric="cosine",
        threshold=0.99,
        on="country",
        exclude_col="id",
        suffixes=("", "_item"),
        ranks=ranks,
    )
    assert found.columns == ["id", "v", "country", "id_item", "v_item", "score"]
    expected = [
        (query, item)
        for query, row in enumerate(scores(x, x, "cosine"))
        for item in [
            each
            for each in np.argsort(-row)
            if row[each] >= 0.99 and each != query and each % 3 == query % 3
        ][:k]
    ]
    assert len(expected) > 100
    assert sorted(found.select("id", "id_item").collect(), key=lambda row: row.id) == expected
    with pytest.raises(ValueError, match="k and threshold are None"):
        mc2.nearest(table, table, k=None)


def test_from_vectors_to_clusters(spark):
    table, x = clustered(spark)
    pairs = mc2.similar_pairs(table, "v", threshold=1.5)
    exact = scores(x, x, "l2")
    a, b, found = np.array(sorted(pairs.collect())).T
    np.testing.assert_array_equal([a, b], np.nonzero(np.triu(exact <= 1.5, 1)))
    np.testing.assert_allclose(found, exact[a.astype(int), b.astype(int)], rtol=1e-14)
    assert dict(mc2.connected_components(pairs).collect()) == {i: i % 40 for i in range(400)}
