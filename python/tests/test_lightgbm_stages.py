"""LightGBM's Pipeline stages, beside LightGBM on one machine."""

import json
import shutil
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder

from spark_collectives import CollectiveError
from spark_collectives.lightgbm import (
    SparkLGBMClassifier,
    SparkLGBMClassifierModel,
    SparkLGBMRanker,
    SparkLGBMRegressor,
    SparkLGBMRegressorModel,
)

FEATURES = ["a.b", "size: m²", "city"]
CITIES = {"Oslo": 2, "Köln": -2, 'the "City"': 1, "": -1, None: 0}
STORED = Path(__file__).with_name("stored")


def rows(count, seed):
    """Two numbers with nulls and a city, and a noisy signal of all three."""
    random = np.random.default_rng(seed)
    a, size = random.normal(size=(2, count))
    city = random.choice(np.array(list(CITIES), object), count)
    missing = random.random(count) < 0.1
    signal = np.where(missing, 2, a) + size + [CITIES[c] for c in city] + random.normal(size=count)
    columns = {"a.b": np.where(missing, np.nan, a), "size: m²": size, "city": city}
    more = {"id": range(count), "label": signal, "held": random.random(count) < 0.2}
    return pd.DataFrame({**columns, **more, "weight": random.uniform(0.5, 2, count)})


def table(spark, frame, partitions=3):
    parts = spark.createDataFrame(frame.astype(object).where(frame.notna(), None).values.tolist())
    return parts.toDF(*frame).repartitionByRange(partitions, "label")


def dataset(frame, **more):
    return lightgbm.Dataset(categories(frame), frame.label, **more)


def categories(frame):
    return frame[FEATURES].astype({"city": "category"}).set_axis(list("abc"), axis=1)


def scored(model, df, column="prediction"):
    found = model.transform(df).select("id", column).collect()
    return np.array([row[1] for row in sorted(found, key=lambda row: row[0])])


def test_a_regressor_stops_early_and_is_as_good_as_one_machine(classic):
    frame, unseen = rows(6000, 0), rows(2000, 1)
    unseen.loc[:9, "city"] = "Bern"
    params = {"num_leaves": 7, "learning_rate": 0.2, "n_estimators": 500, "max_bin": 63}
    model = SparkLGBMRegressor(
        features_col=FEATURES,
        weight_col="weight",
        validation_indicator_col="held",
        early_stopping_rounds=10,
        **params,
    ).fit(table(classic, frame))
    train, held = (dataset(part, weight=part.weight) for _, part in frame.groupby("held"))
    stopping = {"early_stopping_round": 10, "verbose": -1}
    alone = lightgbm.train(params | stopping, train, valid_sets=[held])
    found, booster = scored(model, table(classic, unseen)), model.get_booster()
    errors = [np.mean((p - unseen.label) ** 2) for p in (found, alone.predict(categories(unseen)))]
    assert errors[0] == pytest.approx(errors[1], rel=0.02)
    assert 10 < booster.best_iteration == booster.num_trees() < 200
    assert booster.best_score["validation"] == pytest.approx(alone.best_score["valid_0"], rel=0.02)
    unseen.loc[:9, "city"] = None
    np.testing.assert_array_equal(found, booster.predict(categories(unseen)))
    assert list(model.get_feature_importances()) == ["a.b", "size__m²", "city"]

    later = frame.assign(city=frame.city.replace("Oslo", "Bern"))
    continued = SparkLGBMRegressor(features_col=FEATURES, init_model=model, n_estimators=30)
    longer = continued.fit(table(classic, later)).get_booster()
    assert longer.pandas_categorical == [[*booster.pandas_categorical[0], "Bern"]]
    first = longer.predict(categories(unseen), num_iteration=booster.num_trees())
    np.testing.assert_array_equal(first, found)
    assert np.mean((longer.predict(categories(later)) - later.label) ** 2) < 1.1


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "binary", "sigmoid": 2, "class_weight": {1.0: 3}},
        {"class_weight": "balanced"},
        {"objective": "ova", "boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
    ],
)
def test_a_classifier_on_sparse_vectors_gives_lightgbms_probabilities(classic, params):
    random = np.random.default_rng(2)
    x = scipy.sparse.random(3000, 40, 0.1, "csr", random_state=random).toarray()
    x[:, 0] = random.normal(size=3000)
    noisy = x[:, 0] + 3 * x[:, 39] + random.normal(size=3000)
    y = np.digitize(noisy, [0] if params.get("objective") == "binary" else [0, 2])
    vectors = [Vectors.sparse(40, {i: v for i, v in enumerate(row) if v}) for row in x]
    vectors[::7] = map(Vectors.dense, x[::7])
    vectors[5], x[5] = None, np.nan
    df = classic.createDataFrame(zip(range(3000), vectors, y.tolist()), ["id", "features", "label"])
    model = SparkLGBMClassifier(n_estimators=10, num_leaves=4, **params).fit(df.sort("label"))
    raw, probability, best = map(np.array, zip(*model.transform(df).drop(*df.columns).collect()))
    expected = model.get_booster().predict(x)
    if expected.ndim == 1:
        expected = np.column_stack([1 - expected, expected])
        np.testing.assert_allclose(raw[:, 1], model.get_booster().predict(x, raw_score=True))
    np.testing.assert_allclose(probability, expected / expected.sum(1, keepdims=True))
    np.testing.assert_array_equal(best, expected.argmax(1))
    assert (model.numClasses, model.numFeatures) == (y.max() + 1, 40)
    if "class_weight" in params:
        weights = 1 + 2 * y if y.max() == 1 else len(y) / 3 / np.bincount(y)[y]
        own = {"objective": "multiclass", "num_class": 3} if y.max() > 1 else {**params}
        own = {**own, "class_weight": None, "num_leaves": 4, "verbose": -1}
        alone = lightgbm.train(own, lightgbm.Dataset(x, y, weight=weights), 10)
        assert np.abs(alone.predict(x) - model.get_booster().predict(x)).mean() < 0.01


def test_a_ranker_finds_its_queries_in_any_order(classic):
    frame = rows(4000, 3)
    frame = frame.assign(label=np.digitize(frame.label, [0, 1, 3]), query=frame.id // 20)
    frame["held"] = frame["query"] % 4 == 0
    params = {"n_estimators": 20, "num_leaves": 7, "eval_at": [5]}
    df = table(classic, frame.assign(query=frame["query"].map("q{}".format)))
    roles = {"qid_col": "query", "validation_indicator_col": "held"}
    model = SparkLGBMRanker(features_col=FEATURES, **roles, **params).fit(df)
    train, held = (dataset(p, group=[20] * (len(p) // 20)) for _, p in frame.groupby("held"))
    params |= {"objective": "lambdarank", "verbose": -1}
    alone = lightgbm.train(params, train, valid_sets=[held])
    found = model.get_booster().best_score["validation"]
    assert found == pytest.approx(alone.best_score["valid_0"], abs=0.03)
    assert np.corrcoef(scored(model, df), alone.predict(categories(frame)))[0, 1] > 0.97


def test_stages_are_tuned_saved_and_loaded(spark, tmp_path):
    frame = rows(600, 4).rename(columns={"a.b": "a"}).fillna({"city": "none"})
    df = table(spark, frame.assign(label=frame.label > 0, city=frame.city + "."), 2)
    df = df.withColumn("label", df.label.cast("double")).cache()
    trees = SparkLGBMClassifier(n_estimators=5, min_data_in_bin=np.int64(2), max_leaves=9)
    indexer = StringIndexer(inputCol="city", outputCol="number")
    assembler = VectorAssembler(inputCols=["a", "number"], outputCol="features")
    pipeline = Pipeline(stages=[indexer, assembler.setHandleInvalid("keep"), trees])
    grid = ParamGridBuilder().addGrid(trees.num_leaves, np.array([2, 8])).build()
    evaluator = BinaryClassificationEvaluator()
    tuned = CrossValidator(
        estimator=pipeline, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2, seed=1
    ).fit(df)
    assert 0.6 < tuned.avgMetrics[0] < tuned.avgMetrics[1]
    tuned.save(str(tmp_path / "tuned"))
    loaded = CrossValidatorModel.load(str(tmp_path / "tuned"))
    assert isinstance(loaded.bestModel, PipelineModel)
    np.testing.assert_array_equal(*(scored(each, df, "probability") for each in (tuned, loaded)))
    assert loaded.getEstimator().getStages()[-1].extractParamMap() == trees.extractParamMap()

    model, path = loaded.bestModel.stages[-1], tmp_path / "alone"
    assert model.getOrDefault("num_leaves") == 8
    for _ in range(2):
        model.write().overwrite().save(str(path))
    text = lightgbm.Booster(model_file=next(path.glob("model/part-*"))).model_to_string()
    assert text == SparkLGBMClassifierModel.load(str(path)).get_booster().model_to_string()
    assert "[categorical_feature: 1]" in text
    indexer.setStringOrderType("frequencyAsc")
    with pytest.raises(ValueError, match="'features' numbers its categories otherwise"):
        model.transform(assembler.transform(indexer.fit(df).transform(df)))


def test_a_model_of_format_1_opens(classic, tmp_path):
    model = SparkLGBMRegressorModel.load(str(STORED / "lightgbm-1"))
    df = classic.createDataFrame([(0, "a", [0.0]), (1, "b", [1.0])], ["id", "city", "x"])
    # It was trained on the label 10 for the city b, plus x.
    assert scored(model, df) == pytest.approx([0, 11])
    nulls = classic.createDataFrame([(0, None, None)], df.schema)
    assert scored(model, nulls) == model.get_booster().predict([[np.nan, np.nan]])
    with pytest.raises(ValueError, match="holds a .*RegressorModel, not a .*ClassifierModel"):
        SparkLGBMClassifierModel.load(str(STORED / "lightgbm-1"))
    part = next(shutil.copytree(STORED / "lightgbm-1", tmp_path / "2").glob("metadata/part-*"))
    part.write_text(json.dumps(json.loads(part.read_text()) | {"formatVersion": 2}))
    with pytest.raises(ValueError, match="version 2 of the format"):
        SparkLGBMRegressorModel.load(str(tmp_path / "2"))
    with pytest.raises(TypeError, match=r"are \['number', 'vector'\]; expected \['string',"):
        model.transform(df.withColumn("city", df.id))
    with pytest.raises(Exception, match="'x' holds a vector of length 2; expected 1"):
        model.transform(df.selectExpr("city", "array(1, 2) AS x")).collect()


def test_bad_params_and_rows_name_their_cause(classic):
    df = classic.range(100).selectExpr("id", "id % 3 AS label", "current_date() AS day")
    with pytest.raises(TypeError, match="num_leafs is no param"):
        SparkLGBMRegressor(num_leafs=3)
    for kind, params, error, message in [
        (SparkLGBMRegressor, {"features_col": ["day"]}, TypeError, "'day' is date"),
        (SparkLGBMRegressor, {"weight_col": "day"}, TypeError, "weight column 'day' is date"),
        (SparkLGBMRegressor, {"early_stopping_rounds": 3}, ValueError, "validation_indicator_col"),
        (SparkLGBMRanker, {}, ValueError, "qid_col is not set"),
        (SparkLGBMClassifier, {"objective": "l2"}, ValueError, "objective is l2; expected"),
        (SparkLGBMClassifier, {"objective": "binary"}, CollectiveError, "there are 3 classes"),
        (SparkLGBMClassifier, {"label_col": "half"}, CollectiveError, "'half' holds .*5; expected"),
    ]:
        with pytest.raises(error, match=message):
            kind(**{"features_col": ["id"], **params}).fit(df.withColumn("half", df.id / 2))
