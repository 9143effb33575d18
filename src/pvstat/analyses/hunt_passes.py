"""The hunt's two passes over the events, each a map over chunks with results that add up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pvstat.anomaly.histograms import Histograms, Sorter
from pvstat.anomaly.layout import Layout, Pair
from pvstat.anomaly.matrix import Matrices, make_matrices
from pvstat.anomaly.objects import Preselection, preselect
from pvstat.anomaly.survey import Survey, survey, views
from pvstat.events.inputs import Chunk
from pvstat.events.read import Plan
from pvstat.events.record import Events
from pvstat.events.selection import CutFlow
from pvstat.progress import track
from pvstat.taggers.identity import make_keys, positions
from pvstat.tasks import map_tasks

_Copies = dict[int, np.ndarray]
"""By chunk: which of its preselected events repeat an earlier one."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What turns a chunk into matrices, and those into one view for each pair."""

    preselection: Preselection
    layout: Layout
    sqrt_s: float
    pairs: Sequence[Pair]
    leave_out: str
    ignore_weights: bool

    def read(
        self, chunk: Chunk, copies: np.ndarray | None
    ) -> Iterator[tuple[Events, CutFlow, Matrices]]:
        for batch in chunk.read():
            events, flow = preselect(batch, self.preselection, ignore_weights=self.ignore_weights)
            if copies is not None:
                repeated, copies = np.split(copies, [len(events)])
                events = events.take(~repeated)
            overlap = self.preselection.overlap
            yield (
                events,
                replace(flow, selected=len(events)),
                make_matrices(events, self.layout, self.sqrt_s, overlap),
            )


@dataclass(frozen=True, eq=False)
class FirstPass:
    survey: Survey | None
    """None if the input is empty."""
    flow: CutFlow
    copies: _Copies

    @property
    def duplicates(self) -> int:
        return sum(int(mask.sum()) for mask in self.copies.values())


def first_pass(
    plan: Plan, recipe: Recipe, *, sample_size: int, seed: int, jobs: int | None
) -> FirstPass:
    """Survey each event once. Only if some turn out to repeat is the survey made again."""

    def run(copies: _Copies) -> tuple[Survey | None, CutFlow, _Copies]:
        total: Survey | None = None
        flow, keys = CutFlow(), []

        def tasks() -> Iterator[_SurveyTask]:
            for k, chunk in enumerate(plan.chunks()):
                bounds = total.bounds if total else None
                yield _SurveyTask(chunk, copies.get(k), recipe, sample_size, seed, bounds)

        with track("Surveying the events", plan.entries) as advance:
            for part, part_flow, part_keys in map_tasks(_survey_chunk, tasks(), jobs=jobs):
                total = _add(total, part)
                flow += part_flow
                keys.append(part_keys)
                advance(part_flow.events)
        return total, flow, _find_copies(keys)

    total, flow, copies = run({})
    if copies:
        total, flow, _ = run(copies)
    return FirstPass(total, flow, copies)


def second_pass(
    plan: Plan, recipe: Recipe, first: FirstPass, sorter: Sorter, *, jobs: int | None
) -> Histograms:
    tasks = ((chunk, first.copies.get(k), recipe, sorter) for k, chunk in enumerate(plan.chunks()))
    total: Any = None
    with track("Scoring the events", first.flow.events) as advance:
        for part, events in map_tasks(_sort_chunk, tasks, jobs=jobs):
            total = _add(total, part)
            advance(events)
    return total


@dataclass(frozen=True, eq=False)
class _SurveyTask:
    chunk: Chunk
    copies: np.ndarray | None
    recipe: Recipe
    sample_size: int
    seed: int
    bounds: dict[str, int] | None


def _survey_chunk(task: _SurveyTask) -> tuple[Survey | None, CutFlow, np.ndarray]:
    recipe = task.recipe
    total, total_flow, all_keys = None, CutFlow(), [np.zeros((2, 0), np.uint64)]
    for events, flow, matrices in recipe.read(task.chunk, task.copies):
        keys = make_keys(events)
        part = survey(
            matrices,
            events.weights,
            positions(keys, task.seed),
            pairs=recipe.pairs,
            leave_out=recipe.leave_out,
            sample_size=task.sample_size,
            bounds=task.bounds,
        )
        total, total_flow = _add(total, part), total_flow + flow
        # A mirror image has the same masses, so it is a copy too.
        all_keys.append(np.stack([keys.shape, keys.collision]))
    return total, total_flow, np.concatenate(all_keys, axis=1)


def _sort_chunk(
    task: tuple[Chunk, np.ndarray | None, Recipe, Sorter],
) -> tuple[Histograms | None, int]:
    chunk, copies, recipe, sorter = task
    total, read = None, 0
    for events, flow, matrices in recipe.read(chunk, copies):
        total = _add(total, sorter.fill(events, views(matrices, recipe.pairs, recipe.leave_out)))
        read += flow.events
    return total, read


def _add(total: Any, part: Any) -> Any:
    """The sum, where None stands for nothing."""
    if total is None or part is None:
        return part if total is None else total
    return total + part


def _find_copies(keys: list[np.ndarray]) -> _Copies:
    """Events that share either of their two keys with an earlier event. 0 is no key."""
    sizes = [part.shape[1] for part in keys]
    repeated = np.zeros(sum(sizes), dtype=bool)
    for parts in zip(*keys, strict=True):
        column = np.concatenate(parts)
        ranked = np.sort(column)
        twice = ranked[1:][(ranked[1:] == ranked[:-1]) & (ranked[1:] != 0)]
        if len(twice):
            rows = np.flatnonzero(twice.take(np.searchsorted(twice, column), mode="clip") == column)
            _, first = np.unique(column[rows], return_index=True)
            repeated[np.delete(rows, first)] = True
    masks = np.split(repeated, np.cumsum(sizes[:-1], dtype=int))
    return {k: mask for k, mask in enumerate(masks) if mask.any()}
