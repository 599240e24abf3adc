"""The examples in the source's docstrings, found without importing anything."""

import ast
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src/liverfat"


def _examples():
    for path in sorted(SOURCE.rglob("*.py")):
        if ">>> " not in (text := path.read_text()):
            continue
        module = ".".join(path.relative_to(SOURCE).with_suffix("").parts)
        for node in ast.walk(ast.parse(text)):
            documented = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
            if documented and ">>> " in (docstring := ast.get_docstring(node) or ""):
                yield (
                    f"{module}:{getattr(node, 'name', '')}:{getattr(node, 'lineno', 1)}",
                    docstring,
                )


_ALL = dict(_examples())
WITH_PREFECT = {name: text for name, text in _ALL.items() if "liverfat.flows" in text}
WITHOUT_PREFECT = {name: text for name, text in _ALL.items() if name not in WITH_PREFECT}
