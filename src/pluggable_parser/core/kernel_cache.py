"""Cache compiled kernels on disk. Any error is treated as a cache miss.

numba's cache tracks only the file that defines a kernel, and a failed write leaves its index
pointing at stale code. This cache has no index. Each file starts with a checksum of its contents
and of all the compiler's inputs, so both stale and corrupt files are ignored.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
import pickle
from collections.abc import Callable, Iterator
from enum import EnumType
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.serialize import dumps

from pluggable_parser.core.files import open_atomic_output


class KernelCache(NullCache):  # type: ignore[misc]
    """The disk cache of one kernel. It implements numba's cache interface."""

    def __init__(self, function: Callable[..., Any], options: object) -> None:
        self._function, self._options = function, options
        # Locates the cache directory and serialises machine code.
        self._numba_cache = CompileResultCacheImpl(function)

    def load_overload(self, signature: Any, context: Any) -> object:
        """Return the cached compilation for `signature`, or `None` on a cache miss."""
        # numba's implementation first initialises the compiler and imports SciPy, in about 0.5 s.
        with contextlib.suppress(Exception):
            checksum, _, body = (
                self._get_cache_path(signature, context.codegen()).read_bytes().partition(b" ")
            )
            if checksum == self._compute_checksum(signature, body):
                stored_signature, serialized_code = pickle.loads(body)
                if stored_signature == signature:
                    return self._numba_cache.rebuild(context, serialized_code)
        _log_compilation_once()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store `compiled` as the compilation for `signature`, ignoring any error."""
        with contextlib.suppress(Exception):
            if self._numba_cache.check_cachable(compiled):
                body = dumps((signature, self._numba_cache.reduce(compiled)))
                self._numba_cache.locator.ensure_cache_path()
                with open_atomic_output(self._get_cache_path(signature, compiled.codegen)) as file:
                    file.write(self._compute_checksum(signature, body) + b" " + body)

    def _get_cache_path(self, signature: Any, codegen: Any) -> Path:
        """Return the file for this CPU and `signature`. Recompilation overwrites it."""
        variant = repr((signature, codegen.magic_tuple(), numba.config.BOUNDSCHECK))
        digest = hashlib.sha256(variant.encode()).hexdigest()[:16]
        name = f"{self._numba_cache.filename_base}.{digest}.nbc"
        return Path(self._numba_cache.locator.get_cache_path(), name)

    def _compute_checksum(self, signature: Any, body: bytes) -> bytes:
        """Return the SHA-256 of the compiler's inputs and the serialised `body`."""
        inputs = numba.__version__, self._options, self._function, signature
        fingerprint = repr([*_iter_fingerprint(inputs, (), {})])
        return hashlib.sha256(fingerprint.encode() + body).hexdigest().encode()


def _iter_fingerprint(
    value: Any, names: tuple[str, ...], visited_objects: dict[object, int]
) -> Iterator[Any]:
    """Yield all that the compiler reads from `value`, as data that is equal in every process.

    `names` has the global and attribute names that the enclosing code uses. `visited_objects`
    assigns an index to each function and module that was already traversed.
    """
    if isinstance(value, int | float | str | None):
        yield value
        return
    key = id(value), names if inspect.ismodule(value) else ()
    if key in visited_objects:
        yield visited_objects[key]
        return
    if inspect.isfunction(value) or inspect.ismodule(value):
        visited_objects[key] = len(visited_objects)
    children: Any = ()
    if isinstance(value, Dispatcher):
        children = [value.py_func]
    elif isinstance(value, _Intrinsic):
        children = [value._defn.__code__]
    elif inspect.isfunction(value) and not value.__module__.startswith("numpy"):
        names = _collect_names(value.__code__)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        children = (
            value.__code__,
            value.__defaults__,
            *cells,
            *_look_up_names(value.__globals__, names),
        )
    elif inspect.iscode(value):
        yield value.co_code, value.co_names, value.co_varnames
        children = value.co_consts
    elif inspect.ismodule(value):
        yield value.__name__
        children = _look_up_names(vars(value), names)
    elif isinstance(value, EnumType):
        yield [*value.__members__.items()]
    elif isinstance(value, numba.types.Type):
        yield value.name
        members = value.types if isinstance(value, numba.types.BaseTuple) else ()
        children = getattr(value, "instance_class", None), *members
    elif isinstance(value, tuple):
        children = type(value), *value
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif hasattr(value, "__name__"):  # a class, such as a named tuple's, or a library's function
        yield value.__name__, getattr(value, "_fields", ()), getattr(value, "_field_defaults", ())
    else:
        yield type(value), value
    for child in children:
        yield [*_iter_fingerprint(child, names, visited_objects)]


def _collect_names(code: Any) -> tuple[str, ...]:
    """Return the global and attribute names that `code` and its nested functions use."""
    return sum(map(_collect_names, filter(inspect.iscode, code.co_consts)), code.co_names)


def _look_up_names(namespace: dict[str, Any], names: tuple[str, ...]) -> list[Any]:
    return [namespace[name] for name in names if name in namespace]


@functools.cache
def _log_compilation_once() -> None:
    logging.getLogger(__name__).info("Compiling for this machine; later runs start at once.")
