"""MLlib's estimators, trained in one gang. Import them in place of ``pyspark.ml``'s.

Each takes the params of MLlib's class of its name, and gives MLlib's own model. The one new param
is ``ranks``. They are saved as MLlib's classes, so any Spark can load them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from pyspark.ml import classification, clustering, feature, recommendation, regression
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.util import MLReader
from pyspark.ml.wrapper import JavaEstimator
from pyspark.sql import SparkSession
from pyspark.sql.utils import is_remote

from spark_collectives._calls import is_connect, register
from spark_collectives._cancelling import eager_call
from spark_collectives._jvm import bridge, invoke
from spark_collectives._progress import showing_progress

if TYPE_CHECKING:
    from pyspark.ml._typing import ParamMap
    from pyspark.sql import DataFrame

__all__ = [
    "ALS",
    "PCA",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "GBTClassifier",
    "GBTRegressor",
    "KMeans",
    "LinearRegression",
    "LinearSVC",
    "LogisticRegression",
    "RandomForestClassifier",
    "RandomForestRegressor",
]

_Self = TypeVar("_Self", bound="_GangEstimator")


class _GangEstimator(JavaEstimator[Any]):
    """Points MLlib's Python class, which follows this among the bases, at our Java class."""

    ranks: Param[int] = Param(
        Params._dummy(),
        "ranks",
        "the tasks that train together (>= 1); by default one for each partition, up to the "
        "cluster's slots",
        typeConverter=TypeConverters.toInt,
    )

    def __init__(self, *, ranks: int | None = None, **params: Any) -> None:
        super().__init__(**params)
        self._point_at_java()
        if ranks is not None:
            self.setRanks(ranks)

    def _point_at_java(self) -> None:
        if not is_remote():
            bridge(SparkSession.builder.getOrCreate())  # For the SetupError if the jar is missing.
        name = f"io.sparkcollectives.ml.{self._mllib_class().__name__}"
        self._java_obj = self._new_java_obj(name, self.uid)

    @classmethod
    def _mllib_class(cls) -> Any:
        return cls.__mro__[cls.__mro__.index(_GangEstimator) + 1]

    def setRanks(self: _Self, value: int) -> _Self:
        """Sets the number of tasks that train together."""
        return self._set(ranks=value)

    def getRanks(self) -> int:
        return self.getOrDefault(self.ranks)

    def setParams(self: _Self, *, ranks: int | None = None, **params: Any) -> _Self:
        self._mllib_class().setParams(self, **params)
        return self if ranks is None else self.setRanks(ranks)

    def _fit(self, dataset: DataFrame) -> Any:
        if is_connect(dataset):
            register(dataset.sparkSession)
        with eager_call(dataset.sparkSession) as tag, showing_progress(dataset.sparkSession, tag):
            return super()._fit(dataset)

    def fitMultiple(
        self, dataset: DataFrame, paramMaps: Sequence[ParamMap]
    ) -> Iterator[tuple[int, Any]]:
        """Trains all settings now, in one gang and on one reading of the rows.

        Spark Connect has no call for that, so there each setting has a gang of its own.
        """
        if is_connect(dataset):
            return super().fitMultiple(dataset, paramMaps)
        estimators = [self.copy(each) for each in paramMaps]
        with eager_call(dataset.sparkSession) as tag, showing_progress(dataset.sparkSession, tag):
            java = [each._to_java() for each in estimators]
            fitted = invoke("fit", dataset.sparkSession, estimators=java, df=dataset._jdf)
        models = [each._copyValues(each._create_model(m)) for each, m in zip(estimators, fitted)]
        return iter(list(enumerate(models)))

    @classmethod
    def read(cls) -> Any:
        return _Reader(cls)


class _Reader(MLReader[Any]):
    """Reads with MLlib's class, and gives ours."""

    def __init__(self, ours: type[_GangEstimator]) -> None:
        super().__init__()
        self._ours = ours

    def load(self, path: str) -> _GangEstimator:
        loaded = self._ours._mllib_class().read().session(self.sparkSession).load(path)
        ours = self._ours()._resetUid(loaded.uid)
        # The Java object has the uid too.
        ours._point_at_java()
        loaded._copyValues(ours)
        return ours


class LogisticRegression(_GangEstimator, classification.LogisticRegression):
    """MLlib's logistic regression. A fit with bounds is left to MLlib."""


class LinearSVC(_GangEstimator, classification.LinearSVC):
    """MLlib's linear support vector classifier."""


class LinearRegression(_GangEstimator, regression.LinearRegression):
    """MLlib's linear regression. The Huber loss is left to MLlib."""


class KMeans(_GangEstimator, clustering.KMeans):
    """MLlib's k-means. A seed draws other first centres than in MLlib."""


class PCA(_GangEstimator, feature.PCA):
    """MLlib's principal components. Each one's largest entry is positive."""


class DecisionTreeClassifier(_GangEstimator, classification.DecisionTreeClassifier):
    """MLlib's decision tree for classes."""


class DecisionTreeRegressor(_GangEstimator, regression.DecisionTreeRegressor):
    """MLlib's decision tree for regression."""


class RandomForestClassifier(_GangEstimator, classification.RandomForestClassifier):
    """MLlib's random forest for classes. A seed draws other features than in MLlib."""


class RandomForestRegressor(_GangEstimator, regression.RandomForestRegressor):
    """MLlib's random forest for regression. A seed draws other features than in MLlib."""


class GBTClassifier(_GangEstimator, classification.GBTClassifier):
    """MLlib's gradient-boosted trees for two classes."""


class GBTRegressor(_GangEstimator, regression.GBTRegressor):
    """MLlib's gradient-boosted trees for regression."""


class ALS(_GangEstimator, recommendation.ALS):
    """MLlib's alternating least squares. The factors lie on the executors, in two copies."""

    def fitMultiple(
        self, dataset: DataFrame, paramMaps: Sequence[ParamMap]
    ) -> Iterator[tuple[int, Any]]:
        """Trains each setting when it is asked for, in a gang of its own."""
        return recommendation.ALS.fitMultiple(self, dataset, paramMaps)
