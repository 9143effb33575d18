"""Kernels that run as plain Python until there is enough work to repay loading numba.

Loading numba takes several times as long as a whole small fit takes without it (see
docs/validation/fits.md). Kernels use only scalar IEEE arithmetic in a fixed order, so the
interpreter and the compiler give the same bits.
"""

import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numpy as np

from pvstat._core.jit import callee, njit

_Function = TypeVar("_Function", bound=Callable[..., Any])

_unregistered: list[Callable[..., Any]] = []
_operations_left = 600_000.0  # about as long in Python as numba takes to load
_compiling = threading.Lock()


def kernel(function: _Function) -> _Function:
    """Mark a function that only kernels call. It must not allocate."""
    _unregistered.append(function)
    return function


def entry_point(function: _Function) -> _Function:
    """Mark a kernel that only Python calls."""

    compiled: _Function | None = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if _operations_left >= 0:
            with np.errstate(all="ignore"):
                return function(*arguments)
        if compiled is None:
            with _compiling:
                compiled = _compiled(function)
        return compiled(*arguments)

    return cast(_Function, call)


def expect_work(operations: float) -> None:
    """Announce work that is about to be done. Once there has been enough, kernels are compiled."""
    global _operations_left
    _operations_left -= operations


def foresee_work(operations: float) -> None:
    """Compile now, if work that is still to be announced would bring that about anyway."""
    if operations > _operations_left:
        expect_work(operations)


@cache
def _compiled(function: _Function) -> _Function:
    while _unregistered:
        callee(error_model="numpy")(_unregistered.pop())
    return njit(allocates=False, unrolls=False, nogil=True, error_model="numpy")(function)
