import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
WEB, QUEUE, TERMINAL = {"fastapi", "starlette", "uvicorn"}, {"celery", "kombu"}, {"typer", "rich"}
EDGES = {f"foreword.{name}" for name in ("api", "cli", "client", "in_process", "schedules", "workers")}
RESTRICTED = WEB | QUEUE | TERMINAL | EDGES
ALLOWED = {
    "workers": QUEUE | {"foreword.schedules"},
    "api": WEB,
    "in_process": {"starlette", "foreword.api", "foreword.workers"},
    "cli": TERMINAL | EDGES,
    "__init__": {"foreword.client"},
    "__main__": {"foreword.cli"},
}
PARTS = sorted(path for path in (ROOT / "src/foreword").iterdir() if path.is_dir() or path.suffix == ".py")


def imported(file):
    """Libraries by their top name, and Foreword's parts as `foreword.NAME`."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                names = ".".join(filter(None, [getattr(node, "module", None), alias.name])).split(".")
                yield ".".join(names[: 2 if names[0] == "foreword" else 1])


@pytest.mark.parametrize("part", [p for p in PARTS if p.name != "__pycache__"], ids=lambda part: part.stem)
def test_imports_point_from_the_edges_to_the_core(part):
    barred = RESTRICTED - ALLOWED.get(part.stem, set()) - {f"foreword.{part.stem}"}
    files = part.resolve().rglob("*.py") if part.is_dir() else [part]
    assert [(file.name, name) for file in files for name in imported(file) if name in barred] == []
