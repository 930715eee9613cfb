"""Decorators that compile hot loops with numba.

Compiled code never allocates: the caller passes in the output arrays. This allows numba's
reference counting to be disabled. In a helper that takes a named tuple of arrays, it would cost
more than the computation itself. For the same reason, a helper cannot return an array.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.extending import register_jitable

from pluggable_parser.core.kernel_cache import KernelCache

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` with numba, for calls from Python or from other kernels.

    The compiled function releases the GIL and is cached on disk. It must not allocate arrays.

    Args:
        function: A function in the subset of Python that numba's nopython mode supports.

    Returns:
        A function with the same signature, which is compiled on its first call.

    Example:
        >>> import numpy as np
        >>> from pluggable_parser.kernels import kernel
        >>> @kernel
        ... def count_roots(heads):
        ...     root_count = 0
        ...     for head in heads:
        ...         root_count += head == 0
        ...     return root_count
        >>> count_roots(np.array([2, 0, 2]))
        1
    """
    compiled_function = numba.njit(nogil=True, **_OPTIONS)(function)
    # numba raises if no cache directory is writable; each process then compiles the kernel.
    with contextlib.suppress(RuntimeError):
        compiled_function._cache = KernelCache(function, _OPTIONS)
    return cast(Function, compiled_function)


def step_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` like `kernel`, but check its argument types on the first call only.

    This is for kernels that are called at every parsing step. For a named tuple of arrays, numba's
    type check takes ten times as long as the call, and would dominate the latency of one sentence.

    Args:
        function: A function whose arguments always have the same types, with contiguous arrays.

    Returns:
        A callable with the same signature.

    Example:
        >>> import numpy as np
        >>> from pluggable_parser.kernels import step_kernel
        >>> @step_kernel
        ... def advance_buffer(positions, sentence_index):
        ...     positions[sentence_index] += 1
        >>> positions = np.zeros(2, np.int32)
        >>> for _ in range(3):
        ...     advance_buffer(positions, 1)
        >>> positions.tolist()
        [0, 3]
    """
    dispatcher: Any = kernel(function)
    if numba.config.DISABLE_JIT:
        return function

    def call_and_specialize(*arguments: object) -> object:
        result = dispatcher(*arguments)
        # The target of a partial can be replaced, and a partial adds no Python frame to the call.
        wrapper.__setstate__(
            (dispatcher.get_overload(dispatcher.signatures[0]), (), None, vars(wrapper))
        )
        return result

    wrapper: Any = functools.update_wrapper(
        functools.partial(call_and_specialize), dispatcher, updated=()
    )
    return cast(Function, wrapper)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a small `function` callable from kernels, which inline it.

    Args:
        function: A function that neither allocates nor returns an array.

    Returns:
        `function` itself, which runs uncompiled when it is called from Python.

    Example:
        >>> import numpy as np
        >>> from pluggable_parser.kernels import helper, kernel
        >>> @helper
        ... def is_root(heads, index):
        ...     return heads[index] == 0
        >>> @kernel
        ... def starts_with_root(heads):
        ...     return is_root(heads, 0)
        >>> starts_with_root(np.array([0, 1]))
        True
    """
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))
