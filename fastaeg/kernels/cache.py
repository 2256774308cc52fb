"""The on-disk cache of compiled kernels.

Numba's own cache runs stale code after an edit to another file, fails without a writable folder, and can
be corrupted by concurrent processes. Here each compiled signature is one atomically written file, whose
name covers the kernel's source, the source of all it imports, the versions and the CPU.
"""

import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from fastaeg.atomic import replacing
from fastaeg.kernels import target

_SOURCES = Path(__file__).parent
_IMPORTS = re.compile(r"^from fastaeg\.kernels(?:\.(\w+) import| import ([\w, ]+))", re.MULTILINE)
_CHECKSUM_BYTES = 32

# Called with a kernel's name before it is compiled, so that the command can explain the wait.
compile_listeners: list[Callable[[str], None]] = []


def cache_folder() -> Path:
    """Return where this installation keeps compiled kernels."""
    root = os.environ.get("FASTAEG_CACHE_DIR") or platformdirs.user_cache_dir("fastaeg")
    return Path(root) / _digest(_SOURCES)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def _source_digest(module: str) -> str:
    source = (_SOURCES / f"{module}.py").read_text(encoding="utf-8")
    imported = [name.strip() for one, many in _IMPORTS.findall(source) for name in (one or many).split(",")]
    return _digest(source, *map(_source_digest, imported))


class KernelCache(NullCache):  # type: ignore[misc]
    """Stands in for a dispatcher's cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module = function.__module__.rpartition(".")[2]
        self._name = f"{self._module}.{function.__name__}"
        # Read now: by the first call the file may hold newer code than this process runs.
        self._source = _source_digest(self._module)

    def _path(self, signature: object) -> Path:
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        cpu = target.CPU_NAME, target.CPU_FEATURES, target.VECTOR_BYTES
        variant = _digest(str(signature), versions, cpu, numba.config.BOUNDSCHECK, numba.config.OPT)
        return cache_folder() / f"{self._name}-{self._source}-{variant}.nbc"

    def load_overload(self, sig: object, target_context: Any) -> Any:
        # No target_context.refresh(): it imports all of Numba's library and SciPy, and loading needs neither.
        with suppress(OSError):
            stored = self._path(sig).read_bytes()
            checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                return CompileResult._rebuild(target_context, *pickle.loads(payload))
        for listener in compile_listeners:
            listener(self._name)
        return None

    def save_overload(self, sig: object, cres: Any) -> None:
        path, payload = self._path(sig), serialize.dumps(cres._reduce())
        with suppress(OSError):  # with nowhere to write, every process compiles for itself
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            for other in path.parent.glob(f"{self._name}-*.nbc"):
                if self._source not in other.name:
                    other.unlink()
