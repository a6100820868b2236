"""LightGBM as stages of a Pipeline."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import lightgbm
from pyspark.ml import Estimator
from pyspark.sql import types

from spark_collectives._gang import run
from spark_collectives.lightgbm import _models as models
from spark_collectives.lightgbm._fitting import TWO_CLASSES, Fit
from spark_collectives.lightgbm._params import MANY_CLASSES, Params, replaced
from spark_collectives.lightgbm._stage import (
    PUBLIC_MODULE,
    SKLEARN_PARAMS,
    ClassParams,
    RankerParams,
    Stage,
    column_of,
    param,
    plain,
)

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# For each role of a column: its param, and the types that it may have.
_ROLES: dict[str, tuple[str, Any]] = {
    "label": ("labelCol", (types.NumericType, types.BooleanType)),
    "weight": ("weightCol", types.NumericType),
    "query": ("qidCol", types.AtomicType),
    "validation": ("validationIndicatorCol", types.BooleanType),
}


def _model_text(model: Any) -> str:
    booster = model.get_booster() if isinstance(model, models.LightGBMModel) else model
    text = booster.model_to_string() if isinstance(booster, lightgbm.Booster) else booster
    if not (isinstance(text, str) and text.startswith("tree\n")):
        raise TypeError("Expected a fitted stage, a Booster or the text of one")
    return text


class _LightGBMEstimator(Estimator[Any], Stage):
    _MODEL: ClassVar[type[models.LightGBMModel]]
    init_model = param("init_model", "a model or Booster to add trees to", _model_text)

    def _lightgbm_params(self) -> dict[str, Any]:
        """A Param wins over its alias among the other params, so that a grid can vary it."""
        own = {name: self.getOrDefault(name) for name in SKLEARN_PARAMS if self.isSet(name)}
        params = replaced({"verbosity": -1}, **self.getOrDefault("other_params"))
        return replaced(params, **{name: value for name, value in own.items() if value is not None})

    def _classes(self, params: Params, label: types.StructField) -> int | None:
        objective = params.get("objective", None)
        if objective in MANY_CLASSES:
            raise ValueError(f"objective is {objective}, which needs SparkLGBMClassifier.")
        return None

    def _optional(self, name: str) -> Any:
        return self.getOrDefault(name) if self.hasParam(name) and self.isDefined(name) else None

    def _fit(self, dataset: DataFrame) -> models.LightGBMModel:
        features, params = self._features(dataset), self._lightgbm_params()
        roles = {role: name for role, (own, _) in _ROLES.items() if (name := self._optional(own))}
        if Params(params).get("early_stopping_round", 0) > 0 and "validation" not in roles:
            raise ValueError("early_stopping_rounds needs a validation_indicator_col.")
        others = [column_of(dataset, name) for name in roles.values()]
        fields = dataset.select(others).schema.fields
        for (role, name), field in zip(roles.items(), fields):
            if not isinstance(field.dataType, _ROLES[role][1]):
                expected = {"query": "one value", "validation": "a boolean"}.get(role, "a number")
                kind = field.dataType.simpleString()
                raise TypeError(f"The {role} column '{name}' is {kind}; expected {expected}.")
        fit = Fit(
            features.names,
            [_slot_names(own) for own in features.attributes],
            [list(map(int, own)) for own in features.nominal()],
            roles,
            params,
            self._classes(Params(params), fields[0]),
            self._optional("class_weight"),
            self._optional("init_model"),
        )
        names = [*map(str, range(len(features.columns))), *roles]
        booster, widths = run(
            dataset.select(features.columns + others).toDF(*names),
            fit.on_rank,
            self.getOrDefault("ranks"),
            by="query" if "query" in roles else None,
        )
        state = {
            "kinds": features.kinds,
            "widths": widths,
            "nominal": features.nominal(),
            "bestIteration": booster.best_iteration,
            "bestScore": plain(booster.best_score),
        }
        model = self._MODEL()._resetUid(self.uid)
        model._restore(state, booster.model_to_string())
        return self._copyValues(model)


def _slot_names(attributes: dict[int, dict[str, Any]]) -> list[str] | None:
    names = [attributes.get(place, {}).get("name", "") for place in range(len(attributes))]
    return names if all(names) else None


class SparkLGBMClassifier(_LightGBMEstimator, ClassParams):
    """LightGBM for the classes 0, 1, 2 and so on. The objective is binary or multiclass.

    The keywords are LightGBM's params, those of its scikit-learn class included, and:

    :param features_col: a column of vectors or arrays, or a list of columns. Nulls are missing
        values; strings and nominal attributes are categories
    :param label_col: by default ``label``
    :param weight_col: the rows' weights
    :param validation_indicator_col: a boolean that is true for the rows to validate on
    :param early_stopping_rounds: ends after so many rounds without a better validation metric
    :param init_model: a fitted model or a Booster, to which the trees are added
    :param ranks: by default one for each partition, up to the slots that it can get
    :param prediction_col: and ``probability_col`` and ``raw_prediction_col``, as in MLlib
    """

    __module__ = PUBLIC_MODULE
    _MODEL = models.SparkLGBMClassifierModel

    def _classes(self, params: Params, label: types.StructField) -> int:
        objective, known = params.get("objective", "binary"), (*TWO_CLASSES, *MANY_CLASSES)
        if objective not in known:
            raise ValueError(f"objective is {objective}; expected one of {', '.join(known)}.")
        weights = self._optional("class_weight")
        if not (weights in (None, "balanced") or isinstance(weights, dict)):
            raise ValueError(f"class_weight is {weights!r}; expected 'balanced' or a dict.")
        # A fold of the rows may lack a class that the metadata knows.
        nominal = label.metadata.get("ml_attr", {})
        return len(set(nominal.get("vals", ())) - {"__unknown"}) or nominal.get("num_vals", 0)


class SparkLGBMRegressor(_LightGBMEstimator):
    """LightGBM for regression. It takes the keywords of :class:`SparkLGBMClassifier`."""

    __module__ = PUBLIC_MODULE
    _MODEL = models.SparkLGBMRegressorModel


class SparkLGBMRanker(_LightGBMEstimator, RankerParams):
    """LightGBM for ranking, by default with lambdarank. A label is a relevance of 0, 1, 2 or more.

    :param qid_col: the id of a row's query. The rows may come in any order
    """

    __module__ = PUBLIC_MODULE
    _MODEL = models.SparkLGBMRankerModel

    def _lightgbm_params(self) -> dict[str, Any]:
        if not self._optional("qidCol"):
            raise ValueError("qid_col is not set; expected the column of the queries' ids.")
        return replaced({"objective": "lambdarank"}, **super()._lightgbm_params())
