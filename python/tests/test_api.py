"""Every call that release 0.1.0 accepted still binds, and means the same. Additions are free."""

import inspect
from inspect import Parameter

import pytest

import spark_collectives


def function_with(signature):
    """A function with that signature, for inspect to read."""
    return eval(f"lambda {signature}: None")


COLUMNS = "input_col='x', output_col='y'"
GROUPED = f"rows, weights, *, bias=None, group_col='group', {COLUMNS}"
REDUCTION = "df, column, op='sum', ranks=None, options=None"

RELEASED = {
    "jar_path": "",
    "reduce": REDUCTION,
    "all_reduce": REDUCTION,
    "reduce_scatter": REDUCTION,
    "all_gather": "df, column, ranks=None, options=None",
    "CollectiveError": "java_trace",
    "mc2.grouped_matmul": f"{GROUPED}, ranks=None, dtype=None, options=None",
    "mc2.bmm_reduce_scatter_all_to_all": (
        f"{GROUPED}, mesh=None, shard_type=0, dtype=None, options=None"
    ),
    "mc2.moe": (
        f"rows, path, prefix, *, top_k=None, normalize_top_k=None, {COLUMNS}, "
        "mesh=None, dtype=None, options=None"
    ),
    "mc2.gramian": "df, column, *, ranks=None, dtype=None, options=None",
    "mc2.read_weights": "spark, path, pattern",
}


def breaks(released, today):
    """The names of the parameters for which a released call would fail, or mean another thing."""
    old = inspect.signature(function_with(released)).parameters
    new = inspect.signature(today).parameters
    by_name = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    broken = set()
    for position, (name, was) in enumerate(old.items()):
        now = new.get(name)
        if now is None or now.kind not in by_name:
            broken.add(name)
        elif was.default is not Parameter.empty and now.default != was.default:
            broken.add(name)
        elif was.kind == Parameter.POSITIONAL_OR_KEYWORD:
            if now.kind != was.kind or list(new).index(name) != position:
                broken.add(name)
    for name, now in new.items():
        variadic = now.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        if name not in old and now.default is Parameter.empty and not variadic:
            broken.add(name)
    return broken


@pytest.mark.parametrize("path", RELEASED)
def test_released_signatures_hold(path):
    *submodule, name = path.split(".")
    module = getattr(spark_collectives, *submodule) if submodule else spark_collectives
    assert name in module.__all__
    assert breaks(RELEASED[path], getattr(module, name)) == set()


def test_released_names_hold():
    assert {"SetupError", "__version__", "mc2"} <= set(spark_collectives.__all__)
    assert isinstance(spark_collectives.__version__, str)
    assert issubclass(spark_collectives.SetupError, RuntimeError)
    assert issubclass(spark_collectives.CollectiveError, RuntimeError)
    assert spark_collectives.CollectiveError("trace").java_trace == "trace"


@pytest.mark.parametrize(
    ("today", "broken"),
    [
        ("a, b=1, new=0, *, c=2, other=0, **rest", set()),
        ("a=0, b=1, c=2", set()),
        ("a, b=1", {"c"}),
        ("renamed, b=1, *, c=2", {"a", "renamed"}),
        ("a, new=0, b=1, *, c=2", {"b"}),
        ("a, *, b=1, c=2", {"b"}),
        ("a, /, b=1, *, c=2", {"a"}),
        ("a, b, *, c=3", {"b", "c"}),
        ("a, b=1, *, c=2, required", {"required"}),
    ],
)
def test_the_comparison_tells_breaks_from_additions(today, broken):
    assert breaks("a, b=1, *, c=2", function_with(today)) == broken
