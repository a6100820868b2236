"""SparkLGBMClassifier beside LightGBM outside Spark, and beside xgboost.spark."""

from __future__ import annotations

from typing import Any

import jobs
import lightgbm
import numpy as np
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession
from xgboost import DMatrix
from xgboost.spark import SparkXGBClassifier

from spark_collectives.lightgbm import SparkLGBMClassifier

WIDTH = 50
LABEL = "double(x[0] * x[1] + sin(2 * x[2]) + x[3] + abs(x[4]) + randn(1) > 0.8) AS label"
# XGBoost's names for LightGBM's defaults.
LIKE_LIGHTGBM: dict[str, Any] = {
    "grow_policy": "lossguide",
    "max_leaves": 31,
    "max_depth": 0,
    "learning_rate": 0.1,
    "max_bin": 255,
}


def compare(spark: SparkSession, count: int, trees: int) -> None:
    arrays = jobs.random_rows(spark, count, WIDTH, "float64").selectExpr("x", LABEL)
    rows = arrays.select(array_to_vector(arrays.x).alias("features"), "label").cache()
    rows.count()
    table = arrays.toArrow()
    x = table["x"].combine_chunks().flatten().to_numpy().reshape(count, WIDTH)
    y = table["label"].to_numpy()
    boosters = {}

    def ours() -> None:
        boosters["ours"] = SparkLGBMClassifier(n_estimators=trees).fit(rows).get_booster()

    def alone() -> None:
        params = {"objective": "binary", "num_threads": 2, "verbosity": -1}
        boosters["alone"] = lightgbm.train(params, lightgbm.Dataset(x, y), trees)

    def xgboost() -> None:
        estimator = SparkXGBClassifier(num_workers=2, n_estimators=trees, **LIKE_LIGHTGBM)
        boosters["xgboost"] = estimator.fit(rows).get_booster()

    work, contenders = f"{count:,} x {WIDTH}, {trees} trees", (ours, alone, xgboost)
    turns = [[jobs.seconds(each) for each in contenders] for _ in range(1 + jobs.TURNS)]
    own, *others = (list(times[1:]) for times in zip(*turns))
    for peer, times in zip(("LightGBM outside Spark", "`xgboost.spark`"), others):
        jobs.show(work, own, peer, times)
    print(f"| {work}, the first fit | {turns[0][0]:.2f} s | | | |", flush=True)
    some = x[:50_000]
    predicted = [b.predict(DMatrix(some) if k == "xgboost" else some) for k, b in boosters.items()]
    accuracies = np.array([np.mean((each > 0.5) == y[: len(some)]) for each in predicted])
    jobs.check(accuracies, accuracies[1:2], within=0.03)
    spark.catalog.clearCache()


def main() -> None:
    with jobs.session() as spark:
        compare(spark, 10_000, 10)
        compare(spark, 1_000_000, 100)


if __name__ == "__main__":
    main()
