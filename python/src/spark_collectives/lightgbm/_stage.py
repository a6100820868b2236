"""What the estimators and their models share: params, the columns of features, and saving."""

from __future__ import annotations

import posixpath
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from pyspark.ml import util
from pyspark.ml.param import Param, Params, TypeConverters, shared
from pyspark.ml.wrapper import JavaWrapper
from pyspark.sql import functions, types

from spark_collectives._calls import is_connect
from spark_collectives._vectors import is_mllib_vector
from spark_collectives.lightgbm._params import is_param

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

_Self = TypeVar("_Self", bound="Stage")
# Saved stages name their class by this module.
PUBLIC_MODULE = "spark_collectives.lightgbm"
_FORMAT_VERSION = 1
# The params of LightGBM's scikit-learn classes that LightGBM itself knows, with their defaults.
SKLEARN_PARAMS = {
    "boosting_type": "gbdt",
    "num_leaves": 31,
    "max_depth": -1,
    "learning_rate": 0.1,
    "n_estimators": 100,
    "subsample_for_bin": 200_000,
    "objective": None,
    "min_split_gain": 0.0,
    "min_child_weight": 0.001,
    "min_child_samples": 20,
    "subsample": 1.0,
    "subsample_freq": 0,
    "colsample_bytree": 1.0,
    "reg_alpha": 0.0,
    "reg_lambda": 0.0,
    "random_state": None,
    "n_jobs": None,
    "early_stopping_rounds": None,
}


def plain(value: Any) -> Any:
    """The value as JSON can hold it. A grid often has NumPy's numbers."""
    if isinstance(value, dict):
        return {str(plain(key)): plain(each) for key, each in value.items()}
    if isinstance(value, (list, tuple, set, range, np.ndarray)):
        return [plain(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, (str, int, float)):
        return value
    raise TypeError(f"A stage cannot save a {type(value).__name__}. Use lightgbm.train in a gang")


def param(name: str, doc: str, converter: Any = plain) -> Param[Any]:
    return Param(Params._dummy(), name, doc, typeConverter=converter)


class Features(NamedTuple):
    """A table's feature columns.

    :param kinds: each column's: number, string or vector
    :param attributes: each column's entries of MLlib's metadata, by their place in the column
    """

    names: list[str]
    columns: list[Column]
    kinds: list[str]
    attributes: list[dict[int, dict[str, Any]]]
    types: list[types.DataType]

    @classmethod
    def of(cls, df: DataFrame, names: list[str]) -> Features:
        found = cls(names, [], [], [], [])
        given = [column_of(df, name) for name in names]
        for name, column, field in zip(names, given, df.select(given).schema):
            kind = field.dataType
            element = kind.elementType if isinstance(kind, types.ArrayType) else kind
            if is_mllib_vector(kind):
                found.kinds.append("vector")
            elif isinstance(kind, types.StringType):
                found.kinds.append("string")
            elif isinstance(element, (types.NumericType, types.BooleanType, types.NullType)):
                found.kinds.append("number" if element is kind else "vector")
                number = "float" if isinstance(element, types.FloatType) else "double"
                column = column.cast(number if element is kind else f"array<{number}>")
            else:
                raise TypeError(
                    f"Column '{name}' is {kind.simpleString()}; expected features that are "
                    "numbers, strings, arrays of numbers or MLlib's vectors."
                )
            found.columns.append(column)
            found.types.append(kind)
            found.attributes.append(_attributes(field.metadata.get("ml_attr", {})))
        return found

    def nominal(self) -> list[dict[str, list[str]]]:
        """For each column, the places of its categories, each with its labels if it has any."""
        return [
            {str(i): each.get("vals", []) for i, each in own.items() if each["type"] == "nominal"}
            for own in self.attributes
        ]


def _attributes(metadata: dict[str, Any]) -> dict[int, dict[str, Any]]:
    if "type" in metadata:
        return {0: metadata}
    kinds = metadata.get("attrs", {}).items()
    return {each["idx"]: {**each, "type": kind} for kind, entries in kinds for each in entries}


def column_of(df: DataFrame, name: str) -> Column:
    """A column of exactly that name comes before a struct's field."""
    return functions.col("`" + name.replace("`", "``") + "`" if name in df.columns else name)


class Stage(
    shared.HasFeaturesCol,
    shared.HasLabelCol,
    shared.HasWeightCol,
    shared.HasValidationIndicatorCol,
    shared.HasPredictionCol,
    util.MLWritable,
    util.MLReadable[Any],
):
    featuresCols = param("featuresCols", "columns in place of featuresCol", TypeConverters.toList)
    ranks = param("ranks", "the tasks that train together; by default as for run")
    importance_type = param("importance_type", "split or gain, for get_feature_importances")
    other_params = param("other_params", "LightGBM's params that are no Param of their own")

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(**SKLEARN_PARAMS, ranks=None, importance_type="split", other_params={})
        self.setParams(**params)

    def setParams(self: _Self, **params: Any) -> _Self:
        """Sets what the constructor takes. None clears a param."""
        for name, value in params.items():
            first, *rest = name.split("_")
            own = first + "".join(map(str.title, rest)) if name.endswith("_col") else name
            if own == "featuresCol":
                self.clear(self.featuresCols)
                own += "s" * isinstance(value, (list, tuple))
            if self.hasParam(own):
                self.clear(self.getParam(own)) if value is None else self._set(**{own: value})
                continue
            name = "metric" if name == "eval_metric" else name
            if not is_param(name):
                raise TypeError(f"{name} is no param of {type(self).__name__} or of LightGBM.")
            others = {**self.getOrDefault(self.other_params), name: value}
            self._set(other_params={k: v for k, v in others.items() if v is not None})
        return self

    def setFeaturesCol(self: _Self, value: str | list[str]) -> _Self:
        return self.setParams(features_col=value)

    def setPredictionCol(self: _Self, value: str) -> _Self:
        return self.setParams(prediction_col=value)

    def _features(self, df: DataFrame) -> Features:
        listed = self.isSet(self.featuresCols)
        names = self.getOrDefault(self.featuresCols) if listed else [self.getFeaturesCol()]
        if not names:
            raise ValueError("features_col is an empty list; expected at least one column.")
        return Features.of(df, names)

    def write(self) -> util.MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> util.MLReader[Any]:
        return _Reader(cls)

    def _state(self) -> tuple[dict[str, Any], str | None]:
        """What is saved beside the params: entries of the metadata, and LightGBM's text."""
        return {}, None

    def _restore(self, state: dict[str, Any], text: str) -> None:
        raise ValueError(f"A model was saved as {type(self).__name__}, which is an estimator.")


for _name in SKLEARN_PARAMS:
    setattr(Stage, _name, param(_name, "LightGBM's param of this name"))


class ClassParams(shared.HasProbabilityCol, shared.HasRawPredictionCol):
    class_weight = param("class_weight", "'balanced', or a dict of each class's weight")


class RankerParams(Params):
    qidCol = param("qidCol", "the column of the queries' ids", TypeConverters.toString)


def _context(spark: Any) -> Any:
    """PySpark 3.5 reads and writes metadata only through a SparkContext."""
    return spark.sparkContext if spark.version.startswith("3.") else spark


class _Writer(util.MLWriter):
    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage = stage

    def _handleOverwrite(self, path: str) -> None:
        if not is_connect(self.sparkSession):
            return super()._handleOverwrite(path)
        JavaWrapper(util.ML_CONNECT_HELPER_ID)._call_java("handleOverwrite", path, True)

    def saveImpl(self, path: str) -> None:
        spark, (state, text) = self.sparkSession, self._stage._state()
        extra = {"formatVersion": _FORMAT_VERSION, "model": state}
        util.DefaultParamsWriter.saveMetadata(self._stage, path, _context(spark), extra)
        if text is not None:
            row = spark.createDataFrame([(text.removesuffix("\n"),)], "value string")
            row.coalesce(1).write.text(posixpath.join(path, "model"), compression="none")


class _Reader(util.MLReader[Any]):
    def __init__(self, kind: type[Stage]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> Stage:
        spark = self.sparkSession
        metadata = util.DefaultParamsReader.loadMetadata(path, _context(spark))
        if metadata["class"] != f"{PUBLIC_MODULE}.{self._kind.__name__}":
            raise ValueError(f"{path} holds a {metadata['class']}, not a {self._kind.__name__}.")
        if metadata["formatVersion"] > _FORMAT_VERSION:
            raise ValueError(
                f"{path} has version {metadata['formatVersion']} of the format, and this release "
                f"reads up to {_FORMAT_VERSION}. Upgrade Spark Collectives."
            )
        stage = self._kind()._resetUid(metadata["uid"])
        util.DefaultParamsReader.getAndSetParams(stage, metadata)
        if metadata["model"]:
            rows = spark.read.text(posixpath.join(path, "model"), wholetext=True).collect()
            stage._restore(metadata["model"], rows[0][0])
        return stage
