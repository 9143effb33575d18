"""Kernels: Newton's method within bounds. A parameter whose bounds are equal is fixed."""

import math

import numpy as np

from pvstat.inference.likelihood.algebra import dot, factorise, step_among_rows, substitute
from pvstat.inference.likelihood.arrays import (
    KNOWN,
    ORIGIN,
    PRIOR_CURVATURE,
    STEEPEST_WALL,
    STEP,
    Scratch,
    Terms,
)
from pvstat.inference.likelihood.derivatives import fill_gradient, fill_hessian, fill_own_curvatures
from pvstat.inference.likelihood.objective import evaluate
from pvstat.inference.likelihood.tiers import entry_point, kernel

_MAX_STEPS = 3000
_FIRST_WALL = 10.0
"""Newton's method crawls along a steep wall that curves, so the wall steepens in stages."""
_FAR = 100.0
"""In ln L: further from a minimum, the exact Hessian is seldom positive, and no better if it is."""
_SAME_MINIMUM = 0.02
"""In ln L: a fit whose next step lands within 0.2σ of a known minimum has found that one."""


@kernel
def _freeze(
    frozen: np.ndarray, x: np.ndarray, push: np.ndarray, sign: float, bounds: np.ndarray
) -> bool:
    """Freeze what `sign` × `push` would move out of bounds. Return whether anything was."""
    changed = False
    for index in range(len(x)):
        move = sign * push[index]
        blocked = x[index] <= bounds[0, index] if move < 0.0 else x[index] >= bounds[1, index]
        if blocked and not frozen[index]:
            frozen[index] = changed = True
    return changed


@kernel
def _lands_on_known(terms: Terms, work: Scratch, x: np.ndarray) -> bool:
    gap, twice = work.by_parameter[ORIGIN], 0.0
    for index in range(len(x)):
        gap[index] = x[index] + work.by_parameter[STEP, index] - work.by_parameter[KNOWN, index]
        twice += work.by_parameter[PRIOR_CURVATURE, index] * gap[index] * gap[index]
    shared_gap = gap[len(x) - work.hessian.shape[1] + terms.first_shared :]
    for row in range(len(work.expected) - terms.pairs):
        if not twice < 2 * _SAME_MINIMUM:
            return False
        change = dot(shared_gap, work.row_jacobian[row][terms.first_shared :])
        for column in range(terms.first_shared):
            index = terms.neighbours[terms.pairs + row, column]
            change += work.row_jacobian[row, column] * gap[index]
        twice += work.row_curvature[row] * change * change
    return twice < 2 * _SAME_MINIMUM


@entry_point
def minimise_each(
    terms: Terms,
    work: Scratch,
    points: np.ndarray,
    all_counts: np.ndarray,
    all_aux: np.ndarray,
    bounds: np.ndarray,
    tolerance: float,
    confirm: bool,
    held: int,
    known: float,
    outcomes: np.ndarray,
) -> None:
    """Move each point to the nearest minimum for its own row of data, or for the only row.

    `outcomes` gets the value, extrapolated to the minimum, and the length of that extrapolation,
    which is infinite on failure. Unless `held` is −1, the parameter at that position stays where
    it starts.

    With `confirm`, all points have the same data, and an exact Hessian that is not positive is a
    failure. A fit then stops early if it is heading for the lowest minimum so far. That starts as
    `by_parameter[KNOWN]`, with the value `known`, unless that value is infinite.

    A `tolerance` of 0 only fills `work` with the derivatives at each point, and `confirm` then asks
    for the exact Hessian. All this is one function to shorten the compiling, since each entry
    point has its own copy of its callees.
    """
    step, origin, wall = work.by_parameter[STEP], work.by_parameter[ORIGIN], work.wall
    for point in range(len(points)):
        x, counts = points[point], all_counts[min(point, len(all_counts) - 1)]
        aux = all_aux[min(point, len(all_aux) - 1)]
        for index in range(len(x)):
            x[index] = min(max(x[index], bounds[0, index]), bounds[1, index])
        wall[0] = _FIRST_WALL if tolerance else STEEPEST_WALL
        value, distance = evaluate(terms, work, x, counts, aux), math.inf
        if not tolerance:
            fill_gradient(terms, work, x)
            fill_hessian(terms, work, x, confirm)
            outcomes[0, point] = value
            continue
        exact, gain, stalls, damping = len(x) < 0, math.inf, 0, 0.0  # False would compile twice
        is_fresh = True
        for count in range(_MAX_STEPS + len(x) if value < math.inf else 0):
            if is_fresh:
                fill_gradient(terms, work, x)
            is_fresh = False
            for index in range(len(x)):
                work.frozen[index] = bounds[0, index] == bounds[1, index] or index == held
            _freeze(work.frozen, x, work.gradient, -1.0, bounds)
            previous, gain, curved = gain, -1.0, exact
            while True:
                if terms.row_steps and not curved:
                    fill_own_curvatures(terms, work, x)
                    gain = max(gain, step_among_rows(terms, work, damping))
                else:
                    fill_hessian(terms, work, x, curved)
                    if not factorise(terms, work, damping, 1e-4):
                        if not curved:
                            break
                        curved = not curved
                        continue
                    for index in range(len(x)):
                        step[index] = -work.gradient[index]
                    gain = max(gain, substitute(terms, work, step))
                if not _freeze(work.frozen, x, step, 1.0, bounds):
                    break
            if not gain >= 0.0:
                break
            if (
                known < math.inf
                and value > known
                and not damping
                and _lands_on_known(terms, work, x)
            ):
                for index in range(len(x)):
                    x[index] = work.by_parameter[KNOWN, index]
                value, distance = known, 0.0
                break
            # The steepest wall would raise the minimum by as much as this wall's penalty.
            shortfall = wall[1] if wall[0] < STEEPEST_WALL else 0.0
            if gain < max(tolerance + 1e-14 * value, 0.01 * shortfall) or stalls > 2:
                if damping:
                    damping = 0.0
                elif shortfall and gain + shortfall > tolerance:
                    wall[0], gain, stalls = min(10.0 * wall[0], STEEPEST_WALL), math.inf, 0
                    value, is_fresh = evaluate(terms, work, x, counts, aux), True
                elif confirm and not exact:
                    exact = not exact
                else:  # if the exact Hessian was refused, this is a saddle point
                    if (curved or not confirm) and gain < max(tolerance, 1e-5) + 1e-13 * value:
                        value, distance = value - gain + shortfall, gain + shortfall
                    for index in range(0 if confirm else len(x)):
                        x[index] += step[index]  # a later, tighter fit starts better for this
                    break
                continue
            # Gauss-Newton steps are best until they stop converging quickly.
            exact = exact or (0.1 * previous < gain < _FAR and count >= terms.row_steps)
            length, descent, lower = 1.0, -dot(step, work.gradient), value
            for index in range(len(x)):
                origin[index], move = x[index], step[index]
                if move:  # the excess makes sure that a step to a bound lands on it
                    room = bounds[1 if move > 0.0 else 0, index] - x[index]
                    length = min(length, room / move * (1.0 + 1e-12))
            for trial in range(61):  # a backtracking line search, which at worst stays put
                for index in range(len(x)):
                    moved = origin[index] + length * step[index] if trial < 60 else origin[index]
                    x[index] = min(max(moved, bounds[0, index]), bounds[1, index])
                lower, is_fresh = evaluate(terms, work, x, counts, aux), True
                if lower <= value - 1e-2 * length * descent:
                    break
                # The minimum of the parabola through what is known, within safe limits.
                drop = length * descent
                length *= max(0.1, min(0.5, 0.5 * drop / (lower - value + drop)))
            stalls = 0 if lower < value else stalls + 1
            # Where a step falls well short of its promise, trust the next less far (Levenberg).
            if value - lower < 0.1 * gain:
                damping = max(4.0 * damping, 1.0)
            elif value - lower > 0.6 * gain:
                damping = damping / 4.0 if damping > 0.1 else 0.0
            value = lower
        outcomes[0, point], outcomes[1, point] = value, distance
        if confirm and distance < math.inf and value < known:
            known = value
            for index in range(len(x)):
                work.by_parameter[KNOWN, index] = x[index]
