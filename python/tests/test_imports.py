"""No module of the package is in a circle of imports with another."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import spark_collectives


def imports(package):
    """What each module imports of its package, even in a function or under TYPE_CHECKING."""
    modules = {
        ".".join(file.relative_to(package).with_suffix("").parts).removesuffix(".__init__"): (
            ast.parse(file.read_text())
        )
        for file in package.rglob("*.py")
    }

    def dotted_names(node):
        if isinstance(node, ast.Import):
            return [alias.name for alias in node.names]
        if isinstance(node, ast.ImportFrom):
            base = [package.name] * bool(node.level) + [node.module] * bool(node.module)
            return [".".join([*base, alias.name]) for alias in node.names]
        return []

    def own_modules(tree):
        for name in (name for node in ast.walk(tree) for name in dotted_names(node)):
            top, _, rest = name.partition(".")
            if top == package.name:
                holders = (rest, rest.rpartition(".")[0], "__init__")
                yield next(each for each in holders if each in modules)

    return {name: set(own_modules(tree)) for name, tree in modules.items()}


def test_the_package_has_no_circle():
    graph = imports(Path(spark_collectives.__file__).parent)
    assert "_columns" in graph["_rows"]
    TopologicalSorter(graph).prepare()


@pytest.mark.parametrize(
    "way_back",
    [
        "import made_up.a",
        "from made_up import f",
        "from . import a",
        "def g():\n    from made_up.a import f",
        "if TYPE_CHECKING:\n    from .a import f",
    ],
)
def test_a_made_up_circle_is_found(tmp_path, way_back):
    package = tmp_path / "made_up"
    package.mkdir()
    (package / "__init__.py").write_text("from made_up.a import f")
    (package / "a.py").write_text("from made_up import b")
    (package / "b.py").write_text(way_back)
    with pytest.raises(CycleError):
        TopologicalSorter(imports(package)).prepare()
