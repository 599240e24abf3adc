"""Loops compiled by Numba, which keeps their machine code in its own cache."""

import pickle
import threading
from collections.abc import Callable
from functools import cache, wraps
from math import inf
from typing import Any, ParamSpec

import numpy as np

Arguments = ParamSpec("Arguments")

# Plain Python runs this many steps in under a second. Compiling takes several seconds.
INTERPRETED_STEPS = 70_000
_LOCK = threading.Lock()


def compiled(
    steps: Callable[..., float] = lambda *_: inf,
) -> Callable[[Callable[Arguments, None]], Callable[Arguments, None]]:
    """Compile a loop that writes its results into its arguments. It then runs without the GIL.

    `steps` counts the turns of one call's inner loop. Until they add up to enough to repay the
    compiler, the loop runs as plain Python, so it must give the same results there.
    """

    def decorate(loop: Callable[Arguments, None]) -> Callable[Arguments, None]:
        taken = 0.0

        @wraps(loop)
        def call(*arguments: Arguments.args, **named: Arguments.kwargs) -> None:
            nonlocal taken
            taken += steps(*arguments, **named)
            if taken <= INTERPRETED_STEPS:
                with np.errstate(all="ignore"):  # Integers wrap round, as they do when compiled.
                    loop(*arguments, **named)
                return
            with _LOCK:
                fast = _dispatcher(loop)
            try:
                fast(*arguments, **named)
            except (EOFError, pickle.UnpicklingError):  # A cache file was cut short.
                fast.recompile()
                fast(*arguments, **named)

        return call

    return decorate


@cache
def _dispatcher(loop: Callable[..., None]) -> Any:
    import numba

    try:
        return numba.njit(loop, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # There is nowhere to write a cache.
        return numba.njit(loop, nogil=True, error_model="numpy")
