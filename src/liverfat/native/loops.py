"""Traced arithmetic as one loop in LLVM's assembly language, on vectors of rows.

Only what IEEE 754 defines exactly is compiled, so the results are NumPy's to the last bit.
"""

import ctypes
from array import array
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from liverfat.native import machine
from liverfat.native.tracing import Traced

LANES = 16
_AHEAD = 32  # Rows to fetch early. The processor alone cannot look ahead in so many columns.
_DATA = object.__basicsize__  # In NumPy's C interface, an array's first field is its address.

_SCALARS = {np.dtype(f"{kind}{size}"): f"i{8 * size}" for kind in "iu" for size in (1, 2, 4, 8)}
_SCALARS |= {np.dtype(bool): "i1", np.dtype("f4"): "float", np.dtype("f8"): "double"}
# Each function's instruction for each kind of operand: float, signed, unsigned and boolean.
_INSTRUCTIONS: dict[Any, dict[str, str]] = {
    np.add: {"f": "fadd", "i": "add", "u": "add"},
    np.subtract: {"f": "fsub", "i": "sub", "u": "sub"},
    np.multiply: {"f": "fmul", "i": "mul", "u": "mul"},
    np.divide: {"f": "fdiv"},
    np.bitwise_and: dict.fromkeys("iub", "and"),
    np.bitwise_or: dict.fromkeys("iub", "or"),
    np.bitwise_xor: dict.fromkeys("iub", "xor"),
    np.equal: {"f": "fcmp oeq", "i": "icmp eq", "u": "icmp eq"},
    np.not_equal: {"f": "fcmp une", "i": "icmp ne", "u": "icmp ne"},
    np.less: {"f": "fcmp olt", "i": "icmp slt", "u": "icmp ult"},
    np.less_equal: {"f": "fcmp ole", "i": "icmp sle", "u": "icmp ule"},
    np.greater: {"f": "fcmp ogt", "i": "icmp sgt", "u": "icmp ugt"},
    np.greater_equal: {"f": "fcmp oge", "i": "icmp sge", "u": "icmp uge"},
}
_SHIFTS: dict[Any, dict[str, str]] = {
    np.left_shift: {"i": "shl", "u": "shl"},
    np.right_shift: {"i": "ashr", "u": "lshr"},
}
# The same for those that take another form, or are calls.
_TEMPLATES: dict[Any, dict[str, str]] = {
    np.isnan: {"f": "fcmp uno {T} {0}, {0}"},
    np.negative: {"f": "fneg {T} {0}", "i": "sub {T} zeroinitializer, {0}"},
    np.invert: dict.fromkeys("iub", "xor {T} {0}, splat ({t} -1)"),
    np.sqrt: {"f": "call {T} @llvm.sqrt({T} {0})"},
    np.maximum: {k: f"call {{T}} @llvm.{s}max({{T}} {{0}}, {{T}} {{1}})" for k, s in ("is", "uu")},
    np.minimum: {k: f"call {{T}} @llvm.{s}min({{T}} {{0}}, {{T}} {{1}})" for k, s in ("is", "uu")},
    np.where: dict.fromkeys("fiub", f"select <{LANES} x i1> {{0}}, {{T}} {{1}}, {{T}} {{2}}"),
}

# The last turn overlaps the one before it, so there must be at least `LANES` rows.
_FRAME = """
define void @{entry}(ptr noalias %arrays, ptr noalias %numbers, i64 %rows) {{
start:
  %last = sub i64 %rows, {lanes}
  br label %turn
turn:
  %next = phi i64 [0, %start], [%after, %turn]
  %row = call i64 @llvm.smin(i64 %next, i64 %last)
  {body}
  %after = add i64 %row, {lanes}
  %more = icmp slt i64 %after, %rows
  br i1 %more, label %turn, label %end
end:
  ret void
}}
"""


def _vector(dtype: np.dtype[Any]) -> str:
    return f"<{LANES} x {_SCALARS[dtype]}>"


def _conversion(old: np.dtype[Any], new: np.dtype[Any], same_bits: bool) -> str | None:
    if new.kind == "b" or (old.kind == "f" and new.kind != "f" and not same_bits):
        return None
    if old.kind != "b" and old.itemsize == new.itemsize and (same_bits or new.kind != "f"):
        return "bitcast"
    if new.kind == "f":
        wider = "fpext" if new.itemsize > old.itemsize else "fptrunc"
        return {"f": wider, "i": "sitofp"}.get(old.kind, "uitofp")
    return "trunc" if new.itemsize < old.itemsize else "sext" if old.kind == "i" else "zext"


def template(value: Traced) -> str | None:
    """The instruction for a value, in which {T} is its last operand's type. None if it has none."""
    function, last = value.function, value.operands[-1]
    if not all(each.dtype in _SCALARS for each in (value, *value.operands)):
        return None
    if function in (np.astype, np.ndarray.view):
        name = _conversion(last.dtype, value.dtype, same_bits=function is np.ndarray.view)
        return name and f"{name} {{T}} {{0}} to {_vector(value.dtype)}"
    if function is not np.where and value.operands[0].dtype != last.dtype:
        return None
    is_short = not isinstance(last, Traced) and 0 <= last < 8 * last.itemsize
    names = _INSTRUCTIONS.get(function) or (is_short and _SHIFTS.get(function)) or {}
    if name := names.get(last.dtype.kind):
        return f"{name} {{T}} {{0}}, {{1}}"
    return _TEMPLATES.get(function, {}).get(last.dtype.kind)


class Loop:
    """Works out `outputs` from the nearest values that are `stored`, which become its `inputs`."""

    def __init__(self, outputs: Sequence[Traced], stored: Collection[Traced]) -> None:
        self.outputs, self.inputs = outputs, list[Traced]()
        self._stored, self._names = stored, dict[Traced, str]()
        self._lines: dict[str, str] = {}  # Each instruction's name, so that none is repeated.
        self._numbers: dict[bytes, int] = {}
        for place, value in enumerate(outputs):
            name, kind = self._value(value), _vector(value.dtype)
            if value.dtype == bool:
                name, kind = self._emit(f"zext {kind} {name} to <{LANES} x i8>"), f"<{LANES} x i8>"
            self._do(f"store {kind} {name}, ptr {self._address(place, value)}, align 1")
        body = "\n  ".join(
            f"{name} = {line}" if name else line for line, name in self._lines.items()
        )
        code = _FRAME.format(entry=machine.ENTRY, lanes=LANES, body=body)
        arguments = ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int64
        self._entry: Callable[..., None] = machine.load(code, arguments, lambda _: _parsed(code))
        self._packed = b"".join(self._numbers)

    def __call__(self, arrays: dict[Traced, Any], rows: int) -> None:
        arrays |= {each: np.empty(rows, each.dtype) for each in self.outputs}
        objects = array("Q", [id(arrays[each]) for each in (*self.outputs, *self.inputs)])
        self._entry(objects.tobytes(), self._packed, rows)

    def _emit(self, line: str) -> str:
        return self._lines.setdefault(line, f"%v{len(self._lines)}")

    def _do(self, line: str) -> None:
        self._lines[line] = ""

    def _address(self, place: int, value: Traced) -> str:
        entry = self._emit(f"getelementptr i64, ptr %arrays, i64 {place}")
        field = self._emit(
            f"getelementptr i8, ptr {self._emit(f'load ptr, ptr {entry}')}, i64 {_DATA}"
        )
        column = self._emit(f"load ptr, ptr {field}")
        size = value.dtype.itemsize
        address = self._emit(f"getelementptr [{size} x i8], ptr {column}, i64 %row")
        for offset in range(_AHEAD * size, (_AHEAD + LANES) * size, 64):
            ahead = self._emit(f"getelementptr i8, ptr {address}, i64 {offset}")
            self._do(f"call void @llvm.prefetch(ptr {ahead}, i32 0, i32 3, i32 1)")
        return address

    def _value(self, value: Any) -> str:
        if not isinstance(value, Traced):
            return self._constant(value)
        if value not in self._names:
            self._names[value] = self._load(value) if value in self._stored else self._work(value)
        return self._names[value]

    def _work(self, value: Traced) -> str:
        names, kind = list(map(self._value, value.operands)), value.operands[-1].dtype
        return self._emit(str(template(value)).format(*names, T=_vector(kind), t=_SCALARS[kind]))

    def _load(self, value: Traced) -> str:
        address = self._address(len(self.outputs) + len(self.inputs), value)
        self.inputs.append(value)
        if value.dtype != bool:
            return self._emit(f"load {_vector(value.dtype)}, ptr {address}, align 1")
        loaded = self._emit(f"load <{LANES} x i8>, ptr {address}, align 1")
        return self._emit(f"icmp ne <{LANES} x i8> {loaded}, zeroinitializer")

    def _constant(self, number: np.generic) -> str:
        """Fractions are data and not code, so one loop serves every unit and every model."""
        scalar, vector = _SCALARS[number.dtype], _vector(number.dtype)
        if number.dtype.kind != "f":
            return f"splat ({scalar} {int(number.item())})"
        place = self._numbers.setdefault(number.tobytes().ljust(8, b"\0"), len(self._numbers))
        address = self._emit(f"getelementptr i64, ptr %numbers, i64 {place}")
        loaded = self._emit(f"load {scalar}, ptr {address}, align 1")
        first = self._emit(f"insertelement {vector} poison, {scalar} {loaded}, i64 0")
        return self._emit(
            f"shufflevector {vector} {first}, {vector} poison, <{LANES} x i32> zeroinitializer"
        )


def _parsed(code: str) -> Any:
    import llvmlite.binding as llvm

    return llvm.parse_assembly(code)
