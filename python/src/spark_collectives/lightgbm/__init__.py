"""LightGBM's data-parallel training on a gang: as stages of a Pipeline, or in a gang's function."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from spark_collectives.lightgbm._train import train

if TYPE_CHECKING:
    from spark_collectives.lightgbm._estimators import (
        SparkLGBMClassifier,
        SparkLGBMRanker,
        SparkLGBMRegressor,
    )
    from spark_collectives.lightgbm._models import (
        SparkLGBMClassifierModel,
        SparkLGBMRankerModel,
        SparkLGBMRegressorModel,
    )

__all__ = [
    "SparkLGBMClassifier",
    "SparkLGBMClassifierModel",
    "SparkLGBMRanker",
    "SparkLGBMRankerModel",
    "SparkLGBMRegressor",
    "SparkLGBMRegressorModel",
    "train",
]


def __getattr__(name: str) -> Any:
    """Imports the stages on first use, so that a worker spends no time on ``pyspark.ml``."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "_models" if name.endswith("Model") else "_estimators"
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
