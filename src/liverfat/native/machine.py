"""Machine code, kept in the user's cache folder and loaded with llvmlite alone.

Importing Numba and loading its own cache would take longer than scoring half a million rows.
"""

import ctypes
import hashlib
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any
from uuid import uuid4

ENTRY = "liverfat_entry"

_LOCK = threading.Lock()  # LLVM is not safe in threads.
_LOADED: dict[str, Any] = {}


@cache
def _processor() -> tuple[str, str]:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def load(meaning: str, arguments: Sequence[Any], build: Callable[[Any], Any] | None) -> Any:
    """A C function of these ctypes `arguments`, which runs without the GIL.

    `meaning` must change whenever the code would. If none is kept, `build(target)` gives an LLVM
    module that defines `ENTRY`; without `build`, the result is then None.
    """
    import llvmlite.binding as llvm
    from platformdirs import user_cache_path

    with _LOCK:
        if meaning in _LOADED:
            return _LOADED[meaning]
        cpu, features = _processor()
        key = hashlib.sha256(repr((meaning, cpu, features, llvm.llvm_version_info)).encode())
        path, code = user_cache_path("liverfat") / f"{key.hexdigest()}.o", b""
        with suppress(OSError):
            code = path.read_bytes()
        target = llvm.Target.from_default_triple().create_target_machine(cpu, features, 3, jit=True)
        if not code:
            if build is None:
                return None
            code = target.emit_object(build(target))
            with suppress(OSError):  # With nowhere to write, each run compiles for itself.
                path.parent.mkdir(parents=True, exist_ok=True)
                unfinished = path.with_name(uuid4().hex)
                unfinished.write_bytes(code)
                unfinished.replace(path)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        entry: Any = ctypes.CFUNCTYPE(None, *arguments)(engine.get_function_address(ENTRY))
        entry.engine = engine  # The code lives as long as its engine.
        _LOADED[meaning] = entry
        return entry
