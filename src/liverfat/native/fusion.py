"""NumPy functions run as one pass over the rows, in place of one pass for each operation."""

from collections import Counter
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar

import numpy as np

from liverfat.native.loops import LANES, Loop, template
from liverfat.native.tracing import Traced

Function = TypeVar("Function", bound=Callable[..., Any])
Arrays = dict[Traced, Any]

NUMPY_ROWS = 90_000  # NumPy gets through this many sooner than the function could be traced.
_MOST_PROGRAMS = 256
_COLUMN, _SEQUENCE = (np.ndarray, Traced), (list, tuple)


def fused(function: Function) -> Function:
    """Speed up a function whose every row of output depends on that row of input alone.

    Its arguments and results are columns, in any nest of dicts, lists and tuples, and frozen
    values. It may use operators, ufuncs, `np.where`, `astype` and `view`.
    It must not look at the values, change them in place, or ask how many there are.
    """
    programs: dict[object, _Program] = {}
    seen = Counter[object]()

    @wraps(function)
    def call(*arguments: Any) -> Any:
        columns: list[Any] = []
        key = _outline(arguments, columns)
        # While another fused function is being traced, its stand-ins have no shape.
        shapes: set[Any] = {getattr(each, "shape", ()) for each in columns}
        rows = len(columns[0]) if [len(shape) for shape in shapes] == [1] else 0
        if rows < LANES:
            return function(*arguments)
        if (program := programs.get(key)) is None:
            if len(seen) >= _MOST_PROGRAMS:
                seen.clear()
                programs.clear()
            seen[key] += rows
            if seen[key] <= NUMPY_ROWS:
                return function(*arguments)
            program = programs[key] = _Program(function, arguments)
        return program(columns, rows)

    return call  # type: ignore[return-value]


def _outline(nest: Any, columns: list[Any]) -> object:
    """All of a nest but the values in its columns, which are collected in order."""
    if isinstance(nest, _COLUMN):
        columns.append(nest)
        return nest.dtype
    if isinstance(nest, dict):
        return tuple(nest), _outline(list(nest.values()), columns)
    if isinstance(nest, _SEQUENCE):
        return type(nest), *[_outline(each, columns) for each in nest]
    return type(nest), nest


def _mapped(change: Callable[[Any], Any], nest: Any) -> Any:
    """The same nest with each of its columns changed."""
    if isinstance(nest, _COLUMN):
        return change(nest)
    if isinstance(nest, dict):
        return {key: _mapped(change, each) for key, each in nest.items()}
    if isinstance(nest, _SEQUENCE):
        return getattr(type(nest), "_make", type(nest))([_mapped(change, each) for each in nest])
    return nest


class _Program:
    """Compiled loops, and between them NumPy for whatever has no instruction, such as `np.log`."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._inputs, outputs = list[Traced](), list[Traced]()
        self._steps: list[Callable[[Arrays, int], None]] = []
        stand_ins = _mapped(lambda column: Traced(column.dtype), arguments)
        _outline(stand_ins, self._inputs)
        self._stored, self._visited = set(self._inputs), set(self._inputs)
        self._result = function(*stand_ins)
        _outline(self._result, outputs)
        self._store(outputs)

    def __call__(self, columns: list[Any], rows: int) -> Any:
        arrays = dict(zip(self._inputs, map(np.ascontiguousarray, columns), strict=True))
        for step in self._steps:
            step(arrays, rows)
        return _mapped(arrays.__getitem__, self._result)

    def _store(self, values: list[Traced]) -> None:
        for value in values:
            self._visit(value)
        if outputs := [each for each in dict.fromkeys(values) if each not in self._stored]:
            self._steps.append(Loop(outputs, self._stored))
            self._stored.update(outputs)

    def _visit(self, value: Traced) -> None:
        if value in self._visited:
            return
        self._visited.add(value)
        operands = [each for each in value.operands if isinstance(each, Traced)]
        if template(value):
            for each in operands:
                self._visit(each)
        else:
            self._store(operands)
            self._steps.append(partial(_in_numpy, value))
            self._stored.add(value)


def _in_numpy(value: Traced, arrays: Arrays, _rows: int) -> None:
    operands = [arrays[each] if isinstance(each, Traced) else each for each in value.operands]
    converts = value.function in (np.astype, np.ndarray.view)
    arrays[value] = value.function(*operands, *[value.dtype] * converts)
