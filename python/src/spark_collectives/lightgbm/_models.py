"""The models that the stages fit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

import lightgbm
import pandas as pd
from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions

from spark_collectives._shipping import ship_package
from spark_collectives._vectors import is_mllib_vector
from spark_collectives.lightgbm._stage import (
    PUBLIC_MODULE,
    ClassParams,
    Features,
    RankerParams,
    Stage,
)

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

# StringIndexer's last label, if it keeps invalid values.
_UNKNOWN = "__unknown"


class LightGBMModel(Model, Stage):
    """Holds LightGBM's text, and what the feature columns were in training."""

    _text: str
    _model: dict[str, Any]

    def _state(self) -> tuple[dict[str, Any], str]:
        return self._model, self._text

    def _restore(self, state: dict[str, Any], text: str) -> None:
        self._model, self._text = state, text

    @property
    def numFeatures(self) -> int:
        return int(sum(self._model["widths"]))

    def get_booster(self) -> lightgbm.Booster:
        """A copy of LightGBM's own model. After early stopping it ends at ``best_iteration``."""
        booster = lightgbm.Booster(model_str=self._text)
        booster.best_iteration = self._model["bestIteration"]
        booster.best_score = {name: dict(each) for name, each in self._model["bestScore"].items()}
        return booster

    def get_feature_importances(self, importance_type: str | None = None) -> dict[str, float]:
        """By each feature's name, the number of its splits ("split") or their gain ("gain")."""
        booster = self.get_booster()
        values = booster.feature_importance(importance_type or self.getOrDefault("importance_type"))
        return dict(zip(booster.feature_name(), values.tolist()))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return _with_columns(dataset, [(self.getPredictionCol(), self._scores(dataset, "double"))])

    def _scores(self, df: DataFrame, result_type: str) -> Column:
        """Only the features pass through Python."""
        features = self._features(df)
        self._check(features)
        arguments = self._text, features.names, self._model, result_type != "double"

        def scored(batches: Any) -> Iterator[Any]:
            from spark_collectives.lightgbm._scoring import score

            return score(batches, *arguments)

        ship_package(df.sparkSession)
        columns = [
            _unwrapped(column) if is_mllib_vector(kind) else column
            for column, kind in zip(features.columns, features.types)
        ]
        # PySpark takes the kind of a UDF from its annotations.
        scored.__annotations__ = {
            "batches": Iterator[tuple[pd.Series, ...]],
            "return": Iterator[pd.Series],
        }
        udf = cast(Any, functions).pandas_udf(scored, result_type)
        scores: Column = udf(*columns)
        return scores

    def _check(self, features: Features) -> None:
        if features.kinds != self._model["kinds"]:
            raise TypeError(
                f"The columns {features.names} are {features.kinds}; expected "
                f"{self._model['kinds']}, as in training."
            )
        for name, now, then in zip(features.names, features.nominal(), self._model["nominal"]):
            pairs = (pair for place in now for pair in zip(now[place], then.get(place, ())))
            if any(a != b and _UNKNOWN not in (a, b) for a, b in pairs):
                raise ValueError(
                    f"Column '{name}' numbers its categories otherwise than in training. Index it "
                    "with the same StringIndexerModel, or train on the strings."
                )


def _unwrapped(vector: Column) -> Column:
    """A vector's struct, with no null for the indices: _vectors.py says why."""
    fields = functions.unwrap_udt(vector)
    return fields.withField("indices", functions.coalesce(fields["indices"], functions.array()))


def _with_columns(df: DataFrame, columns: list[tuple[str, Column]]) -> DataFrame:
    """As in MLlib, an empty name leaves its column out."""
    for name, _ in columns:
        if name in df.columns:
            raise ValueError(f"Column '{name}' exists already; expected a new name for the output.")
    return df.withColumns({name: column for name, column in columns if name})


class SparkLGBMClassifierModel(LightGBMModel, ClassParams):
    """Adds ``rawPrediction``, ``probability`` and ``prediction``, as MLlib's classifiers do."""

    __module__ = PUBLIC_MODULE

    @property
    def numClasses(self) -> int:
        return max(2, int(self.get_booster().num_model_per_iteration()))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        scores = self._scores(dataset, "raw array<double>, probability array<double>, best double")
        columns = [
            (self.getRawPredictionCol(), array_to_vector(scores["raw"])),
            (self.getProbabilityCol(), array_to_vector(scores["probability"])),
            (self.getPredictionCol(), scores["best"]),
        ]
        return _with_columns(dataset, columns)


class SparkLGBMRegressorModel(LightGBMModel):
    """Adds ``prediction``."""

    __module__ = PUBLIC_MODULE


class SparkLGBMRankerModel(LightGBMModel, RankerParams):
    """Adds ``prediction``, by which a query's rows are to be sorted, the greatest first."""

    __module__ = PUBLIC_MODULE
