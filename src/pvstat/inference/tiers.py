"""Kernels that run as plain Python until there is enough work to repay loading numba.

Loading numba takes ten times as long as one small fit takes without it. Kernels use only scalar
IEEE arithmetic in a fixed order, so both tiers give the same bits.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

_interpreted: list[Callable[..., Any]] = []
_operations_left = 600_000.0  # about as long in Python as numba takes to load


def kernel(function: _Function) -> _Function:
    """Mark a function for compilation. It must not allocate; call it as `module.function`."""
    _interpreted.append(function)
    return function


def expect_work(operations: float) -> None:
    """Announce work that is about to be done, and switch to compiled kernels if it is time."""
    global _operations_left
    _operations_left -= operations
    if _operations_left >= 0 or not _interpreted:
        return
    from pvstat.jit import njit

    # Without reference counts (_nrt), slicing an array in an inner loop costs nothing.
    compile_lazily = njit(nogil=True, error_model="numpy", _nrt=False)
    while _interpreted:
        function = _interpreted.pop()
        setattr(sys.modules[function.__module__], function.__name__, compile_lazily(function))
