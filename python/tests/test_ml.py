"""The estimators, beside MLlib's own. The JVM's tests hold the properties of their solvers."""

import json
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from pyspark.ml import Pipeline, classification, clustering, feature, recommendation, regression
from pyspark.ml.evaluation import ClusteringEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import (
    CrossValidator,
    CrossValidatorModel,
    ParamGridBuilder,
    TrainValidationSplit,
)

from spark_collectives import CollectiveError, mc2, ml

RANDOM = np.random.default_rng(5)
X = RANDOM.normal(size=(240, 4)) * [1, 2, 3, 4] + [0, 1, 2, 3]
CLASSES = np.digitize(X @ [1, -1, 0.5, 0] + RANDOM.normal(size=240), [-1, 1])


def table(spark, labels=CLASSES, x=X):
    rows = [(Vectors.dense(row), float(label)) for row, label in zip(x, labels)]
    return spark.createDataFrame(rows, ["features", "label"]).coalesce(3)


@pytest.mark.parametrize(
    ("module", "name", "params"),
    [
        (classification, "LogisticRegression", {"regParam": 0.05, "elasticNetParam": 0.5}),
        (classification, "LinearSVC", {"regParam": 0.1}),
        (regression, "LinearRegression", {"regParam": 0.1}),
    ],
)
def test_a_linear_model_is_mllibs(spark, module, name, params):
    data = table(spark, CLASSES > 0)
    theirs = getattr(module, name)(maxIter=5, **params).fit(data)
    ours = getattr(ml, name)(maxIter=5, ranks=2, **params).fit(data)
    assert type(ours) is type(theirs)
    np.testing.assert_allclose(ours.coefficients, theirs.coefficients, atol=1e-8)
    summaries = [each.summary() if name == "LinearSVC" else each.summary for each in (ours, theirs)]
    np.testing.assert_allclose(*(each.objectiveHistory for each in summaries))
    if module is regression:
        np.testing.assert_allclose(ours.summary.pValues, theirs.summary.pValues, atol=1e-9)


def test_k_means_and_pca(spark):
    blobs = X + 100 * CLASSES[:, None]
    model = ml.KMeans(k=3, seed=1).fit(table(spark, x=blobs))
    assert type(model) is clustering.KMeansModel
    means = [blobs[c == CLASSES].mean(axis=0) for c in range(3)]
    np.testing.assert_allclose(sorted(model.clusterCenters(), key=sum), means)
    assert sorted(model.summary.clusterSizes) == sorted(np.bincount(CLASSES))

    pca = ml.PCA(k=2, inputCol="features", outputCol="y").fit(table(spark))
    assert type(pca) is feature.PCAModel
    values, vectors = np.linalg.eigh(np.cov(X.T))
    np.testing.assert_allclose(pca.explainedVariance, values[:1:-1] / values.sum())
    np.testing.assert_allclose(abs(pca.pc.toArray()), abs(vectors[:, :1:-1]), atol=1e-10)


@pytest.mark.parametrize(
    ("module", "name", "params"),
    [
        (classification, "DecisionTreeClassifier", {}),
        (regression, "DecisionTreeRegressor", {}),
        (classification, "RandomForestClassifier", {"numTrees": 2, "featureSubsetStrategy": "all"}),
        (regression, "RandomForestRegressor", {"numTrees": 2, "featureSubsetStrategy": "all"}),
        (classification, "GBTClassifier", {"maxIter": 2}),
        (regression, "GBTRegressor", {"maxIter": 2}),
    ],
)
def test_a_model_of_trees_is_mllibs(spark, module, name, params):
    data = table(spark, CLASSES > 0)
    theirs = getattr(module, name)(maxDepth=2, seed=1, **params).fit(data)
    ours = getattr(ml, name)(maxDepth=2, seed=1, ranks=2, **params).fit(data)
    assert type(ours) is type(theirs)
    np.testing.assert_allclose(*(each.featureImportances.toArray() for each in (ours, theirs)))
    if name == "RandomForestClassifier":
        assert ours.summary.areaUnderROC == pytest.approx(theirs.summary.areaUnderROC)


def test_als_and_unseen_recommendations(spark):
    ratings = spark.range(0, 300, 1, 3).selectExpr(
        "id % 20 AS u", "pmod(hash(id), 30) AS item", "id % 7 AS rating"
    )
    params = {"userCol": "u", "rank": 3, "maxIter": 1, "seed": 1, "numItemBlocks": 1}
    ours = ml.ALS(ranks=2, **params).fit(ratings)
    theirs = recommendation.ALS(**params).fit(ratings)
    assert type(ours) is type(theirs)
    users, items, expected = (
        np.array([row.features for row in sorted(side.collect())])
        for side in (ours.userFactors, ours.itemFactors, theirs.userFactors)
    )
    np.testing.assert_allclose(users, expected, atol=1e-4)
    products = users @ items.T
    products[tuple(np.array(ratings.collect()).T[:2])] = -np.inf
    found = sorted(mc2.recommend(ours, 3, exclude=ratings).collect(), key=lambda row: row.u)
    best = [[each.item for each in row.recommendations] for row in found]
    assert best == np.argsort(-products)[:, :3].tolist()


def test_params_are_mllibs_and_ranks(spark):
    ours, theirs = ml.KMeans(), clustering.KMeans()
    named = [{p.name: v for p, v in each.extractParamMap().items()} for each in (ours, theirs)]
    assert named[0] == named[1]
    assert {p.name for p in ours.params} - {p.name for p in theirs.params} == {"ranks"}
    copy = ours.setParams(k=5, ranks=3).copy()
    assert (type(copy), copy.getK(), copy.getRanks()) == (ml.KMeans, 5, 3)
    with pytest.raises(TypeError, match="clusters"):
        ml.KMeans(clusters=3)


def test_bad_data_is_one_short_error(spark):
    with pytest.raises(CollectiveError, match=r"^The label column 'label' holds 0\.5; expected"):
        ml.LinearSVC().fit(table(spark, CLASSES / 2))


def test_a_grid_reads_the_rows_once_in_one_gang(classic):
    context = classic.sparkContext
    read = context.accumulator(0)
    plain = table(classic)
    data = classic.createDataFrame(plain.rdd.map(lambda row: read.add(1) or row), plain.schema)
    estimator = ml.LogisticRegression(maxIter=8)
    grid = ParamGridBuilder().addGrid(estimator.regParam, [0.01, 0.1, 1]).build()
    context.setJobGroup("grid", "")
    models = estimator.fit(data, grid)
    context.setLocalProperty("spark.jobGroup.id", None)
    assert read.value == len(X)
    assert len(context.statusTracker().getJobIdsForGroup("grid")) == 1
    for model, penalty in zip(models, [0.01, 0.1, 1]):
        theirs = classification.LogisticRegression(maxIter=8, regParam=penalty).fit(plain)
        assert model.getRegParam() == penalty
        np.testing.assert_allclose(
            model.coefficientMatrix.toArray(), theirs.coefficientMatrix.toArray(), atol=1e-8
        )


def test_one_vs_rest(classic):
    data = table(classic)
    ours, theirs = (
        classification.OneVsRest(classifier=kind(maxIter=4), parallelism=3).fit(data)
        for kind in (ml.LinearSVC, classification.LinearSVC)
    )
    np.testing.assert_allclose(
        [each.coefficients for each in ours.models], [each.coefficients for each in theirs.models]
    )


def test_a_saved_estimator_is_mllibs_and_loads_as_ours(spark, tmp_path):
    saved = ml.LinearSVC(regParam=0.25, ranks=2)
    saved.save(str(tmp_path / "svc"))
    assert classification.LinearSVC.load(str(tmp_path / "svc")).getRegParam() == 0.25
    loaded = ml.LinearSVC.load(str(tmp_path / "svc"))
    assert (type(loaded), loaded.uid, loaded.getRegParam()) == (ml.LinearSVC, saved.uid, 0.25)
    with pytest.raises(CollectiveError, match="expected 0 or 1"):
        loaded.fit(table(spark))


def test_a_saved_grid_that_varies_ranks_loads(spark, tmp_path):
    logistic = ml.LogisticRegression()
    grid = ParamGridBuilder().addGrid(logistic.ranks, [1, 2]).addGrid(logistic.tol, [0.5]).build()
    CrossValidator(
        estimator=logistic, estimatorParamMaps=grid, evaluator=MulticlassClassificationEvaluator()
    ).save(str(tmp_path / "grid"))
    loaded = CrossValidator.load(str(tmp_path / "grid")).getEstimatorParamMaps()
    assert [{param.name: value for param, value in each.items()} for each in loaded] == [
        {"tol": 0.5}
    ] * 2


def test_arrays_are_features_too(spark):
    data = spark.range(0, 20, 1, 2).selectExpr("array(float(id)) AS x", "2d * id + 1 AS label")
    model = ml.LinearRegression(featuresCol="y").fit(mc2.grouped_matmul(data, np.eye(1)))
    assert (model.coefficients[0], model.intercept, model.summary.r2) == pytest.approx((2, 1, 1))


@pytest.mark.parametrize("call", ["alone", "grid", "validator"])
def test_an_interrupt_ends_a_fit(spark, classic, call):
    tracker = classic.sparkContext.statusTracker()

    def running():
        stages = map(tracker.getStageInfo, tracker.getActiveStageIds())
        return any(each and ".fit on" in each.name and each.numActiveTasks for each in stages)

    def interrupt():
        while not running():
            time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # Its rows take minutes to come.
    slow = spark.range(0, 2000, 1, 2).where("reflect('java.lang.Thread', 'sleep', 200L) = 'null'")
    data, estimator = slow.selectExpr("array(double(id)) AS features"), ml.KMeans()
    grid = [{estimator.k: 3}, {estimator.k: 4}]
    validator = TrainValidationSplit(
        estimator=Pipeline(stages=[estimator]),
        estimatorParamMaps=grid,
        evaluator=ClusteringEvaluator(),
    )
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            (validator if call == "validator" else estimator).fit(
                data, grid if call == "grid" else None
            )
    finally:
        signal.signal(signal.SIGINT, before)
    for _ in range(200):
        if not tracker.getActiveJobsIds():
            break
        time.sleep(0.1)
    # The validator's second setting must not start either.
    time.sleep(2)
    assert not running()


WITHOUT_US = """
import sys
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidatorModel
from pyspark.sql import SparkSession

SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
model = CrossValidatorModel.load(sys.argv[1])
assert "spark_collectives" not in sys.modules
print(model.bestModel.stages[-1].coefficientMatrix.toArray().tolist())
"""


def test_a_tuned_pipeline_loads_on_a_spark_without_us(classic, tmp_path):
    logistic = ml.LogisticRegression(featuresCol="y", maxIter=5)
    tuned = CrossValidator(
        estimator=Pipeline(stages=[ml.PCA(k=3, inputCol="features", outputCol="y"), logistic]),
        estimatorParamMaps=ParamGridBuilder()
        .addGrid(logistic.regParam, [100, 0.01])
        .addGrid(logistic.ranks, [2])
        .build(),
        evaluator=MulticlassClassificationEvaluator(),
        numFolds=2,
        parallelism=2,
    ).fit(table(classic))
    assert type(tuned) is CrossValidatorModel
    best = tuned.bestModel.stages[-1]
    assert best.getRegParam() == 0.01
    tuned.save(str(tmp_path / "tuned"))
    printed = subprocess.check_output(
        [sys.executable, "-I", "-c", WITHOUT_US, str(tmp_path / "tuned")], text=True
    )
    assert json.loads(printed.splitlines()[-1]) == best.coefficientMatrix.toArray().tolist()


def test_covariance_as_a_matrix(spark):
    far = X + 1e9
    matrix = mc2.to_numpy(mc2.covariance(table(spark, x=far), "features").orderBy("values"))
    np.testing.assert_allclose(matrix, np.cov((far - 1e9).T), rtol=1e-11)
    small = mc2.to_numpy(mc2.covariance(table(spark), "features", dtype="float32"))
    assert small.dtype == np.float32
    np.testing.assert_allclose(small, np.cov(X.T), atol=1e-4)
    assert mc2.to_numpy(mc2.covariance(table(spark).limit(0), "features")).shape == (0, 0)
    with pytest.raises(CollectiveError, match="needs at least 2"):
        mc2.to_numpy(mc2.covariance(table(spark).limit(1), "features"))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(0, [1.0]), (0, [2.0])], "row 0 twice"),
        ([(0, [1.0]), (2, [2.0])], "no row 1"),
        ([(0, [1.0]), (1, [2.0, 3.0])], "Row 1 has 2 values"),
        ([(0, [1.0]), (1, [None])], "Row 1 holds null"),
    ],
)
def test_a_table_that_is_no_matrix(spark, rows, message):
    with pytest.raises(ValueError, match=message):
        mc2.to_numpy(spark.createDataFrame(rows, "row int, values array<double>"))
