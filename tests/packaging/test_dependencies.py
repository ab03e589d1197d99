"""Each package declares what its source imports, and constraints.txt pins it."""

import ast
import importlib.metadata
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def requirements(project):
    return [
        Requirement(line) for line in tomllib.loads((project / "pyproject.toml").read_text())["project"]["dependencies"]
    ]


def imported_by(folder):
    for path in folder.glob("graphmill*/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("project", "folders"), [(".", ["service", "clients/python"]), ("clients/python", ["clients/python"])]
)
def test_dependencies_are_what_the_source_imports(project, folders):
    modules = {module for folder in folders for module in imported_by(ROOT / folder)}
    modules -= {*sys.stdlib_module_names, "graphmill", "graphmill_client"}
    providers = importlib.metadata.packages_distributions()
    imported = {canonicalize_name(name) for module in modules for name in providers[module]}
    assert imported == {canonicalize_name(each.name) for each in requirements(ROOT / project)}


@pytest.mark.parametrize("version", ["3.14", "3.15"])
def test_the_pins_satisfy_both_packages(version):
    def applies(requirement):
        python = {"python_version": version, "python_full_version": f"{version}.0"}
        return not requirement.marker or requirement.marker.evaluate(python)

    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    pins = {pin.name: str(pin.specifier).removeprefix("==") for pin in map(Requirement, lines) if applies(pin)}
    for requirement in filter(applies, [*requirements(ROOT), *requirements(ROOT / "clients/python")]):
        assert pins[requirement.name] in requirement.specifier, requirement
