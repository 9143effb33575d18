"""numba's compiler, with a cache wherever one can be written."""

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


def njit(**options: Any) -> Callable[[_Function], _Function]:
    """Like `numba.njit(cache=True, **options)`, which refuses to run with nowhere to write."""
    import numba

    def compile_lazily(function: _Function) -> _Function:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # both the install and the home folder are read-only
            return numba.njit(**options)(function)

    return compile_lazily
