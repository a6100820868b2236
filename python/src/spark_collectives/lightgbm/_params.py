"""What LightGBM's params mean for training on several ranks."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

from lightgbm import early_stopping
from lightgbm.basic import _ConfigAliases

_PARALLEL = ("data", "data_parallel", "voting", "voting_parallel")
_OWN_NETWORK = ("machines", "num_machines", "machine_list_filename")
_L2 = ("regression", "regression_l2", "l2", "mean_squared_error", "mse")
_RMSE = ("l2_root", "root_mean_squared_error", "rmse")
MANY_CLASSES = ("multiclass", "softmax", "multiclassova", "multiclass_ova", "ova", "ovr")
_CLASSES = ("binary", *MANY_CLASSES)
_RANKING = ("lambdarank", "rank_xendcg", "xendcg", "xe_ndcg", "xe_ndcg_mart", "xendcg_mart")
# With these objectives, only the initial score depends on which rank has a row.
_ORDER_FREE = (*_L2, *_RMSE, *_CLASSES, *_RANKING, "huber", "fair")
# These metrics cannot be put together from those of parts of the rows.
_NEED_ALL_ROWS = ("auc_mu", "average_precision", "r2")
_FRACTIONS = ("bagging_fraction", "pos_bagging_fraction", "neg_bagging_fraction")


def replaced(params: Mapping[str, Any], **values: Any) -> dict[str, Any]:
    """The params with those values, which no alias overrides."""
    aliases = _ConfigAliases.get(*(_main_names().get(name, name) for name in values))
    return {**{k: v for k, v in params.items() if k not in aliases}, **values}


@cache
def _main_names() -> dict[str, str]:
    every = _ConfigAliases._get_all_param_aliases()
    return {alias: name for name, aliases in every.items() for alias in aliases}


def is_param(name: str) -> bool:
    return name in _main_names()


class Params:
    """The user's params, which may use any of LightGBM's aliases."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = given
        for name in _ConfigAliases.get(*_OWN_NETWORK) & given.keys():
            raise ValueError(f"params has '{name}'; leave it out, because the gang is the network.")
        self._learner = self._lowercase("tree_learner", "data")
        if self._learner not in _PARALLEL:
            raise ValueError(
                f"tree_learner is {self._learner!r}; expected data or voting, as each rank has its "
                "own rows."
            )
        self._custom = callable(self.get("objective", None))
        self._objective = self._lowercase("objective", "regression")

    def get(self, name: str, default: Any) -> Any:
        values = (self._given.get(alias) for alias in _ConfigAliases.get_sorted(name))
        return next((value for value in values if value is not None), default)

    def _lowercase(self, name: str, default: str) -> str:
        return str(self.get(name, default)).lower()

    def _is_on(self, name: str, default: bool) -> bool:
        return self._lowercase(name, str(default)) in ("true", "+")

    def describe(self, rounds: int) -> str:
        """A text that is equal for the same training in another process."""
        own = replaced(self._given, num_threads=0, num_iterations=rounds)
        return repr(sorted((name, value) for name, value in own.items() if not callable(value)))

    def can_continue(self) -> bool:
        """Whether LightGBM can add to a saved model. dart rescales its trees; rf averages."""
        return self._lowercase("boosting", "gbdt") in ("gbdt", "gbrt", "goss")

    def has_metric_of_all_rows(self) -> bool:
        return any(name in self._lowercase("metric", "") for name in _NEED_ALL_ROWS)

    def early_stopping(self) -> list[Any]:
        """The callback, if any, that LightGBM makes of the params."""
        rounds = int(self.get("early_stopping_round", 0))
        first_only = self._is_on("first_metric_only", False)
        verbose, least = int(self.get("verbosity", 1)) > 0, self.get("early_stopping_min_delta", 0)
        return [early_stopping(rounds, first_only, verbose, least)] if rounds > 0 else []

    def for_ranks(self, ranks: int, **more: Any) -> dict[str, Any]:
        """The params for a gang. Voting needs shuffled rows, which a custom objective forbids."""
        learner = "data" if self._custom else self._learner
        return replaced(
            self._given, tree_learner=learner, pre_partition=True, num_machines=ranks, **more
        )

    def check_parallel(self) -> None:
        """Refuses what LightGBM would drop, or compute from each rank's rows alone."""
        serial = {
            "linear_tree": self._is_on("linear_tree", False),
            "monotone_constraints_method": self._lowercase("monotone_constraints_method", "basic")
            != "basic",
            "cegb_penalty_feature_lazy": len(self.get("cegb_penalty_feature_lazy", "")) > 0,
        }
        for name in filter(serial.get, serial):
            raise ValueError(
                f"params has {name} = {self.get(name, None)!r}, which LightGBM follows only on one "
                "machine. Leave it out, or train with ranks=1."
            )

    def needs_shuffled_rows(self, has_positions: bool) -> bool:
        """Whether LightGBM takes each rank's rows for a random sample of all.

        It does so for quantiles in leaves, checks of the labels, votes, samples of rows and the
        bias of positions. A custom objective may rely on its own rank's rows, so no row moves.
        """
        return not self._custom and (
            self._objective not in _ORDER_FREE
            or self._learner.startswith("voting")
            or self._lowercase("boosting", "gbdt") not in ("gbdt", "gbrt", "dart")
            or self._lowercase("data_sample_strategy", "bagging") != "bagging"
            or any(float(self.get(name, 1)) < 1 for name in _FRACTIONS)
            or has_positions
        )

    def for_initial_score(self) -> dict[str, Any] | None:
        """The params that decide the initial score, if LightGBM would average the ranks' own.

        A random forest takes no initial scores. Its ranks get equal, shuffled shares instead.
        """
        if (
            self._custom
            or self._objective in (*_CLASSES, *_RANKING)
            or self._lowercase("boosting", "gbdt") in ("rf", "random_forest")
            or not self._is_on("boost_from_average", True)
        ):
            return None
        return {name: self.get(name, None) for name in ("objective", "alpha", "reg_sqrt")}
