"""Reading events: plan the chunks, then map over them, stream them or load them all."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

from pvstat.config import ConfigSource, Section
from pvstat.events.record import Events

EventSource = Any
"""A path, glob or `file.root:tree`; Awkward or NumPy arrays; `Events`; or a list of those."""

CONTENT = (
    *("muons", "electrons", "photons", "met", "btag"),
    *("flavour", "helicity", "towers", "images", "ids"),
)
_Result = TypeVar("_Result")


class Chunk(Protocol):
    """A picklable piece of the input that can be read on its own."""

    def read(self) -> Events: ...


class Plan:
    """Checked inputs. It can be gone through any number of times, always in the same order."""

    paths: tuple[str, ...]
    """The files, for `check_output` and for the record."""
    entries: int | None
    """The number of events, unless an input is LHE."""
    sqrt_s: float | None
    content: frozenset[str]
    """Which of the asked content every input has."""

    def chunks(self) -> Iterator[Chunk]:
        raise NotImplementedError

    def map(
        self,
        function: Callable[[Events], _Result],
        *,
        jobs: int | None = None,
        description: str = "Reading events",
    ) -> Iterator[_Result]:
        """`function` of each chunk's events, in order, on `jobs` cores, with progress."""
        raise NotImplementedError

    def __iter__(self) -> Iterator[Events]:
        """Stream the events, a chunk at a time."""
        raise NotImplementedError

    def read(self) -> Events:
        """All the events at once."""
        return Events.concatenate(self)


def open_events(
    source: EventSource,
    *,
    content: Iterable[str] = (),
    extras: Iterable[str] = (),
    jet_columns: Iterable[str] = (),
    config: ConfigSource | Section = None,
    unit: str | None = None,
    sqrt_s: float | None = None,
    chunk_size: int | None = None,
) -> Plan:
    """Check every input and plan how to read it. No selection is applied.

    Jets and weights are always read. `content` names what else to read where a file has it, out
    of `CONTENT`. `extras` (one number an event) and `jet_columns` (one a jet) name branches that
    every file must have.
    """
    raise NotImplementedError
