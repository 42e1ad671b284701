import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]


def functions_in(source):
    for path in source.rglob("*.py"):
        module = ".".join(path.relative_to(source.parent).with_suffix("").parts)
        for node in ast.parse(path.read_text("utf-8")).body:
            for inner in [node, *node.body] if isinstance(node, ast.ClassDef) else [node]:
                if isinstance(inner, ast.FunctionDef):
                    yield f"{module}.{inner.name}" if inner is node else f"{module}.{node.name}.{inner.name}"


def test_the_timeline_names_only_code_that_exists(monkeypatch):
    """After a renaming, a task's time would pass to another unseen."""
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from timeline import TASKS, is_named

    calls = ["import", *functions_in(ROOT / "NAS/src/archscout"), *functions_in(ROOT / "general_controller")]
    names = " ".join(TASKS.values()).split()
    assert [name for name in names if not any(is_named(name, call) for call in calls)] == []
