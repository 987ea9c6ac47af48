import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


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
