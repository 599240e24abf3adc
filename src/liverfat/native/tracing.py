"""A stand-in for a column, which records the NumPy arithmetic that is done to it."""

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike


class Traced(NDArrayOperatorsMixin):
    """The result of `function(*operands)`, or with no function an input.

    Each operand is `Traced` or a NumPy scalar, and is already of the type that NumPy would use.
    """

    __hash__ = object.__hash__  # `==` is recorded like any other arithmetic.

    def __init__(self, dtype: DTypeLike, function: Any = None, *operands: Any) -> None:
        self.dtype, self.function, self.operands = np.dtype(dtype), function, operands

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.nout != 1:
            return NotImplemented
        # A plain number takes its type from the other operand.
        given = [type(each) if type(each) in (int, float) else _dtype(each) for each in operands]
        *wanted, result = ufunc.resolve_dtypes((*given, None))
        return Traced(result, ufunc, *map(_cast, operands, wanted))

    def __array_function__(self, function: Any, _types: Any, operands: Any, options: Any) -> Any:
        if function is not np.where or len(operands) != 3:
            return NotImplemented
        test, *choices = operands
        result = np.result_type(*(getattr(each, "dtype", each) for each in choices))
        choices = [_cast(each, result) for each in choices]
        return Traced(result, np.where, _cast(test, np.dtype(bool)), *choices)

    def astype(self, dtype: DTypeLike) -> "Traced":
        return self if self.dtype == dtype else Traced(dtype, np.astype, self)

    def view(self, dtype: DTypeLike) -> "Traced":
        if self.dtype.itemsize != np.dtype(dtype).itemsize:
            raise TypeError("A fused function cannot change the number of rows")
        return Traced(dtype, np.ndarray.view, self)

    def __bool__(self) -> bool:
        raise TypeError("A fused function cannot branch on a column. Use np.where.")


def _dtype(operand: Any) -> np.dtype[Any]:
    return operand.dtype if isinstance(operand, Traced) else np.result_type(operand)


def _cast(operand: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(operand, Traced):
        return operand.astype(dtype)
    if isinstance(operand, np.ndarray):
        raise TypeError("A fused function must be given every array as an argument")
    return dtype.type(operand)
