"""The errors and warnings that pvstat raises on purpose."""

import warnings
from collections.abc import Iterable


class PvstatError(Exception):
    """A failure that one line explains. The command line prints it without a traceback."""


class InputError(PvstatError, ValueError):
    """Bad input. The message names the file, the place in it and the remedy."""


class MissingExtraError(PvstatError, ImportError):
    """An optional library is not installed. The message gives the install command."""


class PvstatWarning(UserWarning):
    """Something that a user should know about a result that is nevertheless sound."""


def warn(message: str) -> None:
    warnings.warn(message, PvstatWarning, stacklevel=3)


def suggest(name: str, candidates: Iterable[str]) -> str:
    """The end of an error message: the valid names nearest to a misspelt one."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    if close := get_close_matches(name.casefold(), by_folded, n=3):
        return "did you mean " + " or ".join(repr(by_folded[match]) for match in close) + "?"
    if not by_folded:
        return "there are none to choose from"
    shown = ", ".join(repr(candidate) for candidate in list(by_folded.values())[:10])
    return f"choose from {shown}" + (", …" if len(by_folded) > 10 else "")
