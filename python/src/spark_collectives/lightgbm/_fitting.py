"""What each rank does for a stage's ``fit``."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spark_collectives._columns import Column, first_width, is_vector
from spark_collectives._communicator import Communicator
from spark_collectives._rows import Rows
from spark_collectives.lightgbm._features import is_text, matrix
from spark_collectives.lightgbm._params import Params, replaced
from spark_collectives.lightgbm._train import train

TWO_CLASSES = ("binary", "cross_entropy", "xentropy")
_MOST_CLASSES = 10_000


class Fit(NamedTuple):
    """A fit's arguments. The rows have the features, and then the columns of ``roles``.

    :param slots: for each feature column, the names of its values if the metadata has them all
    :param nominal: for each feature column, the places of its values that are categories
    :param roles: the user's name for label, and for any of weight, query and validation
    :param classes: the least number of classes; None unless the stage classifies
    """

    names: list[str]
    slots: list[list[str] | None]
    nominal: list[list[int]]
    roles: dict[str, str]
    params: dict[str, Any]
    classes: int | None
    class_weight: Any
    init_model: str | None

    def on_rank(self, comm: Communicator, rows: Rows) -> tuple[lightgbm.Booster, list[int]]:
        """Gives the model, and the number of features in each column."""
        table = rows.to_arrow()
        own = [first_width(c) if is_vector(c.type) else 1 for c in table.columns[: len(self.names)]]
        widths = comm.all_reduce(np.array(own), "max").tolist()
        parts = [table]
        if "validation" in self.roles:
            held_out = np.asarray(self._role(table, "validation").fill_null(False), bool)
            parts = [table.filter(~held_out), table.filter(held_out)]
        start = lightgbm.Booster(model_str=self.init_model) if self.init_model else None
        categories = self._categories(comm, parts[0], start)
        sets = [self._dataset(part, widths, categories) for part in parts]
        params = self.params
        if self.classes is not None:
            params = self._for_classes(comm, sets)
        x, y, keywords = sets[0]
        booster = train(
            comm,
            {k: v for k, v in replaced(params, categorical_feature=None).items() if v is not None},
            x,
            y,
            valid_sets=sets[1:],
            valid_names=["validation"],
            init_model=start,
            **self._naming(table, widths),
            **keywords,
        )
        booster.pandas_categorical = categories
        return booster, widths

    def _role(self, table: pa.Table, role: str) -> pa.ChunkedArray:
        return table.column(len(self.names) + list(self.roles).index(role))

    def _categories(self, comm: Communicator, table: pa.Table, start: Any) -> list[list[str]]:
        """Each string column's values. Those of the model to start from keep their numbers."""
        texts = filter(is_text, table.columns[: len(self.names)])
        own = [column.drop_null().unique().to_pylist() for column in texts]
        found = [set().union(*lists) for lists in zip(*comm.all_gather_objects(own))]
        known = (start.pandas_categorical or []) if start else [[] for _ in found]
        if len(known) != len(found):
            raise ValueError(
                f"init_model has {len(known)} columns of strings, but the features {len(found)}."
            )
        return [[*old, *sorted(new.difference(old))] for old, new in zip(known, found)]

    def _dataset(
        self, table: pa.Table, widths: list[int], categories: list[list[str]]
    ) -> tuple[Any, NDArray[Any], dict[str, Any]]:
        keywords = {}
        if "weight" in self.roles:
            keywords["weight"] = weights = self._numbers(table, "weight")
            self._refuse(weights, weights < 0, "weight", "weights of 0 or more")
        if "query" in self.roles:
            keywords["group"] = self._query_sizes(self._role(table, "query"))
        x = matrix(table.columns[: len(self.names)], self.names, widths, categories)
        return x, self._numbers(table, "label"), keywords

    def _numbers(self, table: pa.Table, role: str) -> NDArray[Any]:
        values = Column(self.roles[role], self._role(table, role), 1).dense(float)
        self._refuse(values, ~np.isfinite(values), role, "finite numbers")
        return values

    def _refuse(self, values: NDArray[Any], bad: NDArray[Any], role: str, expected: str) -> None:
        for value in values[bad][:1]:
            raise ValueError(f"Column '{self.roles[role]}' holds {value}; expected {expected}.")

    def _query_sizes(self, ids: pa.ChunkedArray) -> NDArray[Any]:
        """The gang has put the rows of a query next to each other."""
        if ids.null_count:
            raise ValueError(f"Column '{self.roles['query']}' holds a null; expected a query's id.")
        differs = pc.not_equal(ids[1:], ids[:-1])  # type: ignore[attr-defined, unused-ignore]
        changes = np.flatnonzero(np.asarray(differs)) + 1
        return np.diff([0, *changes, len(ids)]) if len(ids) else np.zeros(0, int)

    def _for_classes(self, comm: Communicator, sets: list[Any]) -> dict[str, Any]:
        """The params for the classes that the rows have. It applies ``class_weight`` too."""
        labels = np.concatenate([y for _, y, _ in sets])
        bad = (labels < 0) | (labels % 1 != 0) | (labels >= _MOST_CLASSES)
        self._refuse(labels, bad, "label", f"classes 0, 1, 2 and so on, below {_MOST_CLASSES:,}")
        given = Params(self.params)
        least = max(self.classes or 0, int(given.get("num_class", 2)), 2)
        count = max(least, comm.max(int(labels.max(initial=0))) + 1)
        objective = given.get("objective", "binary" if count == 2 else "multiclass")
        if objective in TWO_CLASSES and count > 2:
            raise ValueError(f"objective is {objective}, but there are {count} classes.")
        _, y, keywords = sets[0]
        if self.class_weight is not None:
            if self.class_weight == "balanced":
                rows = comm.all_reduce(np.bincount(y.astype(int), minlength=count))
                factors = rows.sum() / np.count_nonzero(rows) / np.maximum(rows, 1)
            else:
                by_class = {float(label): each for label, each in self.class_weight.items()}
                factors = np.array([by_class.get(i, 1.0) for i in range(count)])
            keywords["weight"] = keywords.get("weight", 1.0) * factors[y.astype(int)]
        outputs = 1 if objective in TWO_CLASSES else count
        return replaced(self.params, objective=objective, num_class=outputs)

    def _naming(self, table: pa.Table, widths: list[int]) -> dict[str, Any]:
        """The features' names, and the numbers of those that are categories."""
        names: list[str] = []
        categorical: set[int] = set()
        for i, (name, slots, width) in enumerate(zip(self.names, self.slots, widths)):
            places = [0] if is_text(table.column(i)) else self.nominal[i]
            categorical.update(len(names) + place for place in places)
            numbered = [f"{name}_{place}" for place in range(width)]
            own = slots if slots and len(slots) == width else numbered
            names += own if is_vector(table.column(i).type) else [name]
        for each in Params(self.params).get("categorical_feature", ()):
            if each not in names and each not in range(len(names)):
                raise ValueError(f"categorical_feature has {each!r}, which is no feature.")
            categorical.add(names.index(each) if isinstance(each, str) else each)
        # LightGBM refuses JSON's punctuation in a name, and a name that comes twice.
        names = [re.sub(r'[\s\0",:\[\]{}]', "_", name) or "_" for name in names]
        if len(set(names)) < len(names):
            names = [f"{name}_{i}" for i, name in enumerate(names)]
        return {"feature_name": names, "categorical_feature": sorted(categorical)}
