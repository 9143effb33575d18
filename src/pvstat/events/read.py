"""Reading events: check the inputs, then map over their chunks, stream them or load them all."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from pvstat.config import ConfigSource, Section
from pvstat.errors import InputError, suggest, warn
from pvstat.events.inputs import CHUNK_EVENTS, CHUNK_EVENTS_WITH_IMAGES, Chunk, Input, InputSummary
from pvstat.events.layouts import Request, read_stated
from pvstat.events.record import Events
from pvstat.events.sources import File, expand, open_input
from pvstat.progress import track
from pvstat.tasks import count_jobs, map_tasks

EventSource = Any
"""A path, glob or `file.root:tree`; Awkward or NumPy arrays; `Events`; or a list of those."""

CONTENT = (
    *("muons", "electrons", "photons", "met", "btag"),
    *("flavour", "helicity", "towers", "images", "ids"),
)
_Result = TypeVar("_Result")

# With fewer files than this, starting workers takes longer than opening the files here.
_FILES_WORTH_WORKERS = 16


@dataclass(frozen=True)
class Plan:
    """Checked inputs. It can be gone through any number of times, always in the same order."""

    inputs: tuple[Input, ...]
    paths: tuple[str, ...]
    """The files, for `check_output` and for the record."""
    chunk_size: int

    @property
    def summaries(self) -> tuple[InputSummary, ...]:
        return tuple(each.summary for each in self.inputs)

    @property
    def entries(self) -> int | None:
        """The number of events, unless an input is LHE."""
        counts = [summary.entries for summary in self.summaries]
        return None if None in counts else sum(filter(None, counts))

    @property
    def sqrt_s(self) -> float | None:
        return max((each.sqrt_s for each in self.summaries if each.sqrt_s), default=None)

    @property
    def content(self) -> frozenset[str]:
        """Which of the content that was asked or looked for every input has."""
        return frozenset(("jets", *CONTENT)).intersection(
            *(each.branches for each in self.summaries)
        )

    def chunks(self) -> Iterator[Chunk]:
        for each in self.inputs:
            yield from each.chunks(self.chunk_size)

    def map(
        self,
        function: Callable[[Events], _Result],
        *,
        jobs: int | None = None,
        description: str = "Reading events",
    ) -> Iterator[_Result]:
        """`function` of each batch of events, in order, on `jobs` cores, with progress."""
        with track(description, len(self.inputs)) as advance:
            if count_jobs(jobs) == 1:
                for chunk in self.chunks():
                    yield from map(function, chunk.read())
                    advance(chunk.share)
                return
            for share, results in map_tasks(partial(_apply, function), self.chunks(), jobs=jobs):
                yield from results
                advance(share)

    def __iter__(self) -> Iterator[Events]:
        """Stream the events, a batch at a time."""
        return self.map(lambda events: events, jobs=1)

    def read(self) -> Events:
        """All the events at once."""
        return Events.concatenate(self)


def open_events(
    source: EventSource,
    *,
    content: Iterable[str] = (),
    look_for: Iterable[str] = (),
    extras: Iterable[str] = (),
    jet_columns: Iterable[str] = (),
    jet_momenta: Iterable[str] = (),
    config: ConfigSource | Section = None,
    unit: str | None = None,
    sqrt_s: float | None = None,
    chunk_size: int | None = None,
    jobs: int | None = 1,
) -> Plan:
    """Check every input and plan how to read it. No selection is applied.

    Jets and weights are always read. `content` names what else to read where a file has it, out
    of `CONTENT`; what is in `look_for` is only listed in the summaries. `extras` (one number an
    event), `jet_columns` (one a jet) and `jet_momenta` (one a jet, converted to GeV) name branches
    that every file must have. A batch holds at most about `chunk_size` events. `jobs` cores share
    the opening of many files.
    """
    request = Request(
        frozenset(_names(content)),
        frozenset(_names(look_for)),
        _names(extras),
        _names(jet_columns),
        _names(jet_momenta),
        read_stated(config, unit, sqrt_s),
    )
    if unknown := sorted((request.content | request.look_for) - {"jets", *CONTENT}):
        raise InputError(f"cannot read {unknown[0]!r} from events; {suggest(unknown[0], CONTENT)}")
    if chunk_size is not None and chunk_size < 1:
        raise InputError(f"chunk_size is {chunk_size}; ask for 1 or more events")
    items = expand(source)
    files = [item for item in items if isinstance(item, File)]
    _warn_of_repeats(files)
    many = len(files) == len(items) >= _FILES_WORTH_WORKERS
    inputs = []
    with track("Opening files", len(items)) as advance:
        for each in map_tasks(
            partial(open_input, request=request), items, jobs=jobs if many else 1
        ):
            inputs.append(each)
            advance(1)
    _warn_of_mixed_weights([each.summary for each in inputs])
    heavy = any(_has_large_events(each.summary, request) for each in inputs)
    usual_size = CHUNK_EVENTS_WITH_IMAGES if heavy else CHUNK_EVENTS
    return Plan(tuple(inputs), tuple(file.path for file in files), chunk_size or usual_size)


def _apply(function: Callable[[Events], _Result], chunk: Chunk) -> tuple[float, list[_Result]]:
    return chunk.share, [function(events) for events in chunk.read()]


def _has_large_events(summary: InputSummary, request: Request) -> bool:
    found = summary.branches
    return "jets" not in found or bool({"images", "towers"} & request.content & found.keys())


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _warn_of_repeats(files: list[File]) -> None:
    counts = Counter((os.path.realpath(file.path), file.tree) for file in files)
    if repeated := [path for (path, _), count in counts.items() if count > 1]:
        warn(f"{repeated[0]} is given more than once, so its events are duplicated")


def _warn_of_mixed_weights(summaries: list[InputSummary]) -> None:
    example = {"weight" in each.branches: each.source for each in summaries if each.entries != 0}
    if len(example) > 1:
        warn(f"{example[True]} has weights but {example[False]} has none, so its events weigh 1")
