"""Loops compiled by Numba."""

import ctypes
import sys
from collections.abc import Callable
from functools import partial, wraps
from math import inf
from typing import Any, ParamSpec

import numpy as np

from liverfat.native import machine

Arguments = ParamSpec("Arguments")
# Each argument's dtype and number of dimensions.
Signature = tuple[tuple[np.dtype[Any], int], ...]

# Python takes under a second over this many steps. Compiling takes several seconds.
INTERPRETED_STEPS = 70_000
_CONSTANTS = (int, float, str, tuple, np.generic, np.ndarray)


def kernel(
    steps: Callable[..., float] = lambda *_: inf,
) -> Callable[[Callable[Arguments, None]], Callable[Arguments, None]]:
    """Compile a function of C-contiguous arrays, ints and floats, which then runs without the GIL.

    It must write its results into its arguments, and must not allocate, raise or call other Python
    functions. Nothing checks its indices.

    Given `steps`, which counts the turns of one call's inner loop, a small run on a new machine
    does not wait for the compiler: the function runs as plain Python, and must mean the same there.
    """

    def decorate(function: Callable[Arguments, None]) -> Callable[Arguments, None]:
        loaded: dict[Signature, Any] = {}
        taken = 0.0

        @wraps(function)
        def call(*arguments: Any) -> None:
            nonlocal taken
            signature, flat = _as_c_arguments(arguments)
            if loaded.get(signature) is None:
                taken += steps(*arguments)
                if entry := _load(function, signature, insist=taken > INTERPRETED_STEPS):
                    loaded[signature] = entry
                else:
                    with np.errstate(all="ignore"):  # Integers wrap round, as they do compiled.
                        return function(*arguments)  # type: ignore[call-arg]
            loaded[signature](*flat)
            return None

        return call  # type: ignore[return-value]

    return decorate


def _as_c_arguments(arguments: tuple[Any, ...]) -> tuple[Signature, list[Any]]:
    """Each array becomes a pointer and a shape."""
    kinds, flat = [], []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            if not argument.flags.c_contiguous:
                raise TypeError("A kernel takes contiguous arrays")
            kinds.append((argument.dtype, argument.ndim))
            flat += [argument.ctypes.data, *argument.shape]
        else:
            kinds.append((np.dtype(float if isinstance(argument, float) else int), 0))
            flat.append(argument)
    return tuple(kinds), flat


def _meaning(function: Callable[..., Any]) -> tuple[object, ...]:
    """The code as it was imported, whatever its file holds now, and its constants."""
    code = function.__code__
    named = (function.__globals__.get(name) for name in code.co_names)
    constants = [each for each in (*code.co_consts, *named) if isinstance(each, _CONSTANTS)]
    values = [each.tolist() if isinstance(each, np.ndarray) else each for each in constants]
    return sys.version, code.co_code, code.co_names, values


def _load(function: Callable[..., None], signature: Signature, insist: bool) -> Any:
    types: list[Any] = []
    for dtype, dimensions in signature:
        scalar = np.ctypeslib.as_ctypes_type(dtype)
        types += [ctypes.c_void_p, *[ctypes.c_int64] * dimensions] if dimensions else [scalar]
    meaning = repr((_meaning(function), _meaning(_compile), signature))
    return machine.load(meaning, types, partial(_compile, function, signature) if insist else None)


def _compile(function: Callable[..., None], signature: Signature, target: Any) -> Any:
    import llvmlite.binding as llvm
    import numba

    names, types, passed = [], [], []
    for number, (dtype, dimensions) in enumerate(signature):
        name, scalar = f"a{number}", numba.from_dtype(dtype)
        shape = [f"{name}_{axis}" for axis in range(dimensions)]
        names += [name, *shape]
        types += [numba.types.CPointer(scalar), *[numba.int64] * dimensions] if shape else [scalar]
        passed.append(f"carray({name}, ({', '.join(shape)},))" if shape else name)
    scope = {"body": numba.njit(inline="always")(function), "carray": numba.carray}
    source = f"lambda {', '.join(names)}: body({', '.join(passed)})"
    compiled = numba.cfunc(numba.void(*types), error_model="numpy")(eval(source, scope))

    code = compiled.inspect_llvm().replace(compiled.native_name, machine.ENTRY)
    module = llvm.parse_assembly(code)
    # Optimising with all but the entry private drops Numba's error handling, if nothing can fail.
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != machine.ENTRY:
            symbol.linkage = llvm.Linkage.internal
    passes = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=1))
    passes.getModulePassManager().run(module, passes)
    if any(each.name.startswith(("numba_", "NRT_", "Py")) for each in module.functions):
        raise TypeError(f"{function.__name__} raises or allocates, which a kernel must not")
    return module
