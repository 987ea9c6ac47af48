import ast
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = [path for top in ("app", "core") for kind in ("*.py", "*.pyi") for path in (ROOT / top).rglob(kind)]


def imported(path):
    """The full names of what a source file imports, at any depth."""
    package = ["likewise", *path.relative_to(ROOT).parts[:-1]]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) - node.level + 1] if node.level else []
            yield from (".".join([*start, *filter(None, [node.module]), alias.name]) for alias in node.names)


def offences(folder, forbidden):
    paths = list((ROOT / folder).rglob("*.py"))
    assert paths
    return [(path.name, name) for path in paths for name in imported(path) if name.startswith(forbidden)]


def import_graph():
    """Each module's imports of the others, with those in functions, for typing and in stubs."""
    sources = defaultdict(list)
    for path in SOURCES:
        sources[".".join(["likewise", *path.relative_to(ROOT).with_suffix("").parts]).removesuffix(".__init__")].append(
            path
        )

    def module_of(name):
        return name if name in sources else name.rpartition(".")[0]

    return {
        module: {module_of(name) for path in paths for name in imported(path)} & sources.keys() - {module}
        for module, paths in sources.items()
    }


def test_no_imports_go_in_a_circle():
    graph = import_graph()
    assert "likewise.app.state.session" in graph["likewise.app.shell.workbench"]
    TopologicalSorter(graph).prepare()  # its CycleError names the modules


def test_each_part_of_the_app_imports_only_those_below_it():
    parts = (
        "jobs.worker",
        "state",
        "jobs",
        "ui",
        "canvas",
        "dialogs",
        "tools",
        "panels",
        "assist",
        "shell",
        "launch",
        "cli",
    )

    def level(module):
        return next((level for level, part in enumerate(parts) if module.startswith(f"likewise.app.{part}")), -1)

    upward = [(one, other) for one, others in import_graph().items() for other in others if level(other) > level(one)]
    assert not upward


def test_the_state_imports_no_widget():
    assert not offences("app/state", ("PySide6.QtWidgets", "PySide6.QtGui"))


def test_no_class_name_is_used_twice():
    homes = defaultdict(list)
    for path in SOURCES:
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(str(path.relative_to(ROOT)))
    assert not {name: paths for name, paths in homes.items() if len(paths) > 1}


def test_core_imports_neither_qt_nor_the_app():
    assert not offences("core", ("PySide", "PyQt", "pyqtgraph", "qtawesome", "qtpy", "shiboken", "likewise.app"))


def test_engines_know_nothing_of_projects_or_files():
    others = ("project", "formats", "images", "batch", "labeling", "assist")
    assert not offences("core/engine", tuple(f"likewise.core.{name}" for name in others))


def test_labelling_loads_neither_qt_nor_torch():
    script = """
import sys, numpy as np
from likewise.core import Labeler
labeler, image = Labeler(["a", "b"], "classic"), np.eye(40, dtype=np.uint8) * 255
labeler.teach("x", image, image // 255)
labeler.label(image)
print([name for name in ("PySide6", "torch", "onnxruntime") if name in sys.modules])"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
