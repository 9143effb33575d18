"""Refit toys, to find which give a q as large as the observed one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pvstat.inference.likelihood.minimise import TIGHT, Minima, minimise_many, saturate
from pvstat.inference.likelihood.model import Data
from pvstat.inference.likelihood.problem import Problem
from pvstat.inference.pvalues.null import NullDistribution

TOLERANCES = (0.2, 1e-3, TIGHT, TIGHT)
"""In ln L. A toy is fitted to each in turn, until it is plain which side of our q it falls on.
The last is a second try for fits that failed."""


@dataclass(frozen=True)
class Statistic:
    """One test's observed q."""

    q: float
    is_free: bool


def refit(
    null: NullDistribution,
    statistics: Sequence[Statistic],
    draws: np.ndarray,
    tolerances: Sequence[float] = TOLERANCES,
) -> tuple[np.ndarray, np.ndarray]:
    """For each statistic and draw: whether it exceeds, and whether its fit failed.

    Ties and failures count as exceeding.
    """
    problem, data = null.problem, null.data(draws)
    starts, shifts = null.guess_fits(draws)
    exceeds, failed = np.zeros((2, len(statistics), len(draws)), dtype=bool)
    undecided = ~exceeds
    for tolerance in tolerances:
        toys = np.flatnonzero(undecided.any(axis=0))
        if not len(toys):
            break
        bounds = problem.null.bounds
        base = minimise_many(problem.model, bounds, starts[toys], _some(data, toys), tolerance)
        # A guess can be an impossible point, which the truth and a finished fit never are.
        starts[toys] = np.where(np.isinf(base.distances)[:, None], null.truth, base.points)
        for index, statistic in enumerate(statistics):
            rows = undecided[index, toys]
            own = toys[rows]
            if not len(own):
                continue
            if statistic.is_free:
                found = _fit_free(problem, starts[own], _some(data, own), tolerance)
            else:
                found = _fit_poi(problem, starts[own] + shifts[own], _some(data, own), tolerance)
                shifts[own] = (found.points - starts[own]) * np.isfinite(found.distances)[:, None]
            distance = base.distances[rows] + found.distances
            with np.errstate(invalid="ignore"):
                excess = 2 * (base.values[rows] - found.values) - statistic.q
            # Even an unfinished null fit bounds q, since no fit does better than perfectly.
            ruled_out = 2 * base.values[rows] < statistic.q - 1
            failed[index, own] = np.isinf(distance) & ~ruled_out
            reaches = np.isinf(distance) | (excess > -1e-7 - 1e-9 * statistic.q)
            exceeds[index, own] = reaches & ~ruled_out
            undecided[index, own] = ~(abs(excess) > 6 * distance + tolerance / 4) & ~ruled_out
    return exceeds, failed


def _some(data: Data, toys: np.ndarray) -> Data:
    return data if len(toys) == len(data.counts) else data.take(toys)


def _fit_free(problem: Problem, starts: np.ndarray, data: Data, tolerance: float) -> Minima:
    if problem.free is None:
        return saturate(problem.model, problem.null.bounds, data.aux)
    return minimise_many(problem.model, problem.free.bounds, starts, data, tolerance)


def _fit_poi(problem: Problem, starts: np.ndarray, data: Data, tolerance: float) -> Minima:
    bounds = problem.best.bounds.copy()
    if not problem.pairs:  # a deficit is no discovery
        bounds[0, problem.poi] = 0.0
    return minimise_many(problem.model, bounds, starts, data, tolerance)
