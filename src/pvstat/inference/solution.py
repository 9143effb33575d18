"""Fit each of a problem's hypotheses to one data set."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pvstat.inference.likelihood import tiers
from pvstat.inference.likelihood.minimise import (
    Covariance,
    Minimum,
    covariance,
    minimise,
    minimise_from,
    minimise_many,
    predict_many,
    saturate,
)
from pvstat.inference.likelihood.model import Data, Hypothesis
from pvstat.inference.likelihood.problem import Problem, mirrored_problem
from pvstat.inference.likelihood.profile import Profile
from pvstat.inference.results import Pull
from pvstat.inference.workspace import Workspace

_SAME_VALUE = 1e-6
_STEPS, _STEPS_WITH_RESTARTS = 25, 85


@dataclass(frozen=True)
class Solution:
    """The minimum under each hypothesis."""

    problem: Problem
    null: Minimum
    best: Minimum
    free: Minimum | None

    @cached_property
    def covariance(self) -> Covariance:
        """The covariance of the best fit."""
        problem, x = self.problem, self.best.x
        floating = problem.unstuck(problem.best, x)
        return covariance(problem.model, x, floating, problem.model.observed)

    @cached_property
    def expected(self) -> np.ndarray:
        """Each bin's yield in the null, best and free fits, before pairs are scaled."""
        points = [fit.x for fit in (self.null, self.best, self.free) if fit]
        return predict_many(self.problem.model, np.array(points))

    @cached_property
    def poi_covariances(self) -> np.ndarray:
        return self.covariance.column(self.problem.poi)

    @cached_property
    def poi_error(self) -> float:
        """Infinite if the likelihood has no curvature but the ridge that keeps it invertible."""
        poi = self.problem.poi
        error = math.sqrt(max(self.poi_covariances[poi], 0))
        return error if error < 1e5 * self.problem.model.terms.unit[poi] else math.inf

    @cached_property
    def as_pyhf(self) -> "Solution | None":
        """The same fits within pyhf's default bounds on the pulls, if those make any difference."""
        return _solve_as_pyhf(self)

    def profile(self, source: str, index: int) -> Profile:
        """The profile likelihood of the parameter at this position."""
        model = self.problem.model
        return Profile(source, model, self.problem.best, model.observed, self.best, index)

    @property
    def pulls(self) -> tuple[Pull, ...]:
        model, (chosen, centre, width) = self.problem.model, self.problem.systematics
        best, null = ((fit.x[chosen] - centre) / width for fit in (self.best, self.null))
        constraints = self.covariance.errors[chosen] / width
        columns = (array.tolist() for array in (chosen, best, constraints, null))
        return tuple(
            Pull(name=model.names[index], pull=pull, constraint=constraint, null_pull=null_pull)
            for index, pull, constraint, null_pull in zip(*columns, strict=True)
        )

    @property
    def poi_q(self) -> float:
        """q of the directed or discovery test. A deficit is no discovery."""
        if not self.problem.pairs and self.best.x[self.problem.poi] <= 0:
            return 0.0
        return _q(self.null, self.best)

    @property
    def free_q(self) -> float:
        return _q(self.null, self.free) if self.free and self.problem.free_ndf else 0.0

    @property
    def problems(self) -> tuple[str, ...]:
        names = (*self.problem.fit_names, "free")
        fits = zip(names, (self.null, self.best, self.free), strict=True)
        return tuple(
            f"the {name} fit found no minimum" for name, fit in fits if fit and not fit.valid
        )


def _q(null: Minimum, alternative: Minimum) -> float:
    q = 2 * (null.value - alternative.value)
    return q if q > 1e-9 else 0.0


def solve(problem: Problem, data: Data) -> Solution:
    model = problem.model
    tiers.foresee_work((_STEPS_WITH_RESTARTS if len(model.alphas) else _STEPS) * model.operations)
    null = minimise(model, problem.null, data)
    if not problem.has_signal:
        return Solution(problem, null, null, None)
    also_from = [] if _starts_below(problem, data, null) else [null.x]
    best = minimise(model, problem.best, data, also_from)
    if (lower := _improved(problem, problem.null, data, null, best.x)) is not null:
        null, best = lower, _improved(problem, problem.best, data, best, lower.x)
    return Solution(problem, null, best, _free_fit(problem, data, null))


def _starts_below(problem: Problem, data: Data, null: Minimum) -> bool:
    """Whether the best fit has restarts, and its default start is already below the only null.

    It then cannot end above the null, from which a large signal makes the way long.
    """
    best = problem.best
    if not (null.unique and best.start[problem.poi] and len(best.starts) > 1):
        return False
    return minimise_many(problem.model, best.bounds, best.start, data, 0.0).values[0] < null.value


def _free_fit(problem: Problem, data: Data, null: Minimum) -> Minimum | None:
    if problem.free:
        return minimise(problem.model, problem.free, data, [null.x])
    if not problem.pairs:
        return None
    points, values, _ = saturate(problem.model, problem.null.bounds, data.aux)
    return Minimum(points[0], float(values[0]), True)


def _improved(
    problem: Problem, hypothesis: Hypothesis, data: Data, known: Minimum, start: np.ndarray
) -> Minimum:
    """One hypothesis may have found a lower minimum than the other: try it there too."""
    if len(hypothesis.starts) == 1:
        return known
    found = minimise_from(problem.model, hypothesis, data, start, known)
    return found if found.valid and found.value < known.value - _SAME_VALUE else known


def solve_near(problem: Problem, known: Solution) -> Solution:
    """The fits of a problem that differs little from a solved one, starting from its minima."""
    model, data, minima = problem.model, problem.model.observed, []
    for hypothesis, start in ((problem.null, known.null), (problem.best, known.best)):
        (x,), (value,), (gap,) = minimise_many(model, hypothesis.bounds, start.x, data)
        if gap == math.inf or not start.unique:
            return solve(problem, data)
        minima.append(Minimum(x.clip(*hypothesis.bounds), float(value), True))
    return Solution(problem, minima[0], minima[1], _free_fit(problem, data, minima[0]))


def solve_observed(workspace: Workspace) -> Solution:
    solution = solve(workspace.problem, workspace.problem.model.observed)
    if workspace.mirrored and not _yields_within_bounds(solution):
        problem = mirrored_problem(
            workspace.document, workspace.mirrored, workspace.settings, profiled=False
        )
        return solve(problem, problem.model.observed)
    return solution


def _solve_as_pyhf(solution: Solution) -> Solution | None:
    problem, bounded = solution.problem, solution.problem.in_pyhf
    if bounded is None:
        return None
    points = np.array([solution.null.x, solution.best.x])
    points[0, problem.poi] = points[1, problem.poi]  # 0 is tested whatever the bounds
    if ((bounded.bounds[0] <= points) & (points <= bounded.bounds[1])).all():
        return None
    problem = replace(problem, best=bounded, null=bounded.fixing(problem.poi, 0.0))
    model, best = problem.model, solution.best
    if not np.array_equal(best.x, best.x.clip(*bounded.bounds)):
        found = solve(problem, model.observed)
    else:  # the lowest minimum without bounds is also the lowest within them
        found = Solution(
            problem, minimise(model, problem.null, model.observed, [best.x]), best, None
        )
    return None if found.problems else found


def _yields_within_bounds(solution: Solution) -> bool:
    """Profiling takes each yield at its best value, which is right only if the file allows it."""
    problem = solution.problem
    if problem.yield_limits is None:
        return True
    (lower, upper), totals, expected = problem.yield_limits, problem.pair_totals, solution.expected
    pair_sums = expected[:2, : problem.pairs] + expected[:2, problem.pairs :]
    found = np.concatenate([expected[2], *pair_sums])
    wanted = np.concatenate([problem.model.observed.counts, totals, totals])
    slack = 1e-6  # events; an empty side cannot quite be reached from a bound of 10⁻¹⁰
    with np.errstate(invalid="ignore"):
        return bool(((lower * found <= wanted + slack) & ~(wanted > upper * found + slack)).all())
