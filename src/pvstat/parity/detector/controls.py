"""Learn a control variable for each effect from mirrored events, and measure the effects with them.

This is the generalised method of moments. Once the effects are undone, every odd feature has a mean
of 0, and the best combinations of them are those that the effects move most.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pvstat.events.parity import flip
from pvstat.events.record import Events
from pvstat.parity.detector.correction import Correction, shifted
from pvstat.parity.detector.effects.interface import CENTRAL_DIFFERENCE, Effect
from pvstat.parity.detector.features import OddFeatures
from pvstat.taggers.interface import in_slices, prior_of
from pvstat.taggers.quality import effective_scale, miss_probability

# Added to each feature's variance, since partons balance exactly and features may repeat.
_LEAST_VARIANCE = 1e-3
# Far from the solution, no combination of features may rely on their cancelling.
_BROAD_RIDGE = 0.3
# A shift that moves the controls' mean by this share of their spread is in the linear range.
_LINEAR_RANGE = 0.2
# Thinning leaves a response's noise at about this share of the statistical error.
_THINNED_NOISE = 0.2
_ROUNDS, _NEWTON_STEPS, _LONGEST_STEP, _LARGEST_SHIFT = 6, 6, 3.0, 50.0
_SCANNED_SHIFTS, _SCANNED_EVENTS = np.arange(-3, 3.1, 0.5), 2000
_PLAUSIBLE_SHIFT = 5.0
_SLICE = 4000
_BROAD_EVENTS, _FITTED_EVENTS, _FEWEST_VARIED, _MOST_VARIED = 4000, 20_000, 600, 100_000


@dataclass(frozen=True, eq=False)
class Direction:
    """A step in the effects' shifts, along which responses are measured."""

    step: np.ndarray
    slope: Mapping[int, float]
    """Multiples of the step, with their finite-difference coefficients at a fixed total weight."""
    symmetrise: bool
    variance: float = 1.0
    """What the held events leave of the variance along it, in steps."""

    @classmethod
    def of(
        cls, step: np.ndarray, effects: Sequence[Effect], events: Events, *, undone: bool = False
    ) -> "Direction":
        used = [effect for effect, shift in zip(effects, step, strict=True) if shift]
        slope, total = dict(CENTRAL_DIFFERENCE if undone else used[0].slope), events.weights.sum()
        for shift in slope.keys() - {0}:
            if (varied := shifted(events, effects, shift * step).weights.sum()) * total > 0:
                slope[shift] *= total / varied
        return cls(step, slope, all(effect.symmetrise for effect in used))

    @property
    def share(self) -> float:
        """The share of the events that is enough to measure a response."""
        return min(self.variance / _THINNED_NOISE**2, 1.0)

    def versions(
        self, events: Events, effects: Sequence[Effect]
    ) -> Iterator[tuple[Events, float, int]]:
        """Varied events, each with its coefficient in the response, and −1 if it was mirrored.

        An event and its mirror image have half the weight each, so their nominal terms cancel.
        """
        originals = {1: events, -1: flip(events)} if self.symmetrise else {1: events}
        for shift, coefficient in self.slope.items():
            for sign, original in originals.items():
                if coefficient and (shift or not self.symmetrise):
                    varied = shifted(original, effects, shift * self.step)
                    yield varied, coefficient / len(originals), sign


@dataclass(frozen=True, eq=False)
class Controls:
    """Uncorrelated parity-odd variables of unit variance, which measure the effects."""

    features: OddFeatures
    coefficients: np.ndarray
    """(features, controls)."""
    response: np.ndarray
    """(controls, effects): what one σ adds to their means."""

    def __call__(self, events: Events) -> np.ndarray:
        return in_slices(lambda part: self.features(part) @ self.coefficients, events, _SLICE)

    @property
    def least_covariance(self) -> np.ndarray:
        return _LEAST_VARIANCE * self.coefficients.T @ self.coefficients

    def precision(self, events: float) -> np.ndarray:
        """The inverse covariance of the shifts, from so many events and the constraints."""
        return events * self.response.T @ self.response + np.eye(self.response.shape[1])


@dataclass(frozen=True, eq=False)
class MeasuredEffects:
    shifts: np.ndarray
    """The shift of each effect that is undone, in σ."""
    directions: tuple[Direction, ...]
    """As many as there are effects."""
    controls: Controls | None = None

    @classmethod
    def unmeasured(cls, effects: Sequence[Effect], events: Events) -> "MeasuredEffects":
        some = events.take(slice(_BROAD_EVENTS))
        steps = np.eye(len(effects))
        return cls(np.zeros(len(effects)), tuple(Direction.of(s, effects, some) for s in steps))

    def values(self, events: Events) -> np.ndarray:
        """The control variables, as (events, controls). There may be none of either."""
        if self.controls and len(events):
            return self.controls(events)
        return np.zeros((len(events), len(self.controls.response) if self.controls else 0))


def balanced_weights(events: Events) -> np.ndarray:
    """Weights under which every odd variable has a mean of 0, given the events' prior log-odds."""
    return events.weights * 2 * miss_probability(prior_of(events))


def responsiveness(events: Events) -> np.ndarray:
    """The factor on each event's response: one whose prior says much has little left to change."""
    miss = miss_probability(prior_of(events))
    return 4 * miss * (1 - miss)


def mean_of(variables: Callable[[Events], np.ndarray], events: Events) -> np.ndarray:
    parts = (events.take(slice(i, i + _SLICE)) for i in range(0, len(events), _SLICE))
    return sum(balanced_weights(part) @ variables(part) for part in parts) / events.weights.sum()


def effective_events(events: Events) -> float:
    return effective_scale(events.weights) * float(events.weights.sum())


@dataclass(frozen=True, eq=False)
class EffectFit:
    """The measurement of effects in shuffled, selected events."""

    events: Events
    effects: tuple[Effect, ...]
    features: OddFeatures
    invertible: np.ndarray
    """Which effects can be undone, and so can also be varied by any small step."""
    select: Callable[[Events], tuple[Events, np.ndarray]]
    """The events that pass the cuts, and their rows."""
    correct: Callable[[Events, Correction], Events]
    """The corrected events that can be tested."""
    undo: bool = True
    reference: Events | None = None
    """A simulation, whose means the corrected events should have instead of 0."""
    count: float | None = None
    """The number of events that will be tested, if it is not the effective number of these."""

    def solve(self) -> MeasuredEffects:
        """Start from no effect, and again from a scan if that ends at a spurious root.

        At such a root the controls have means of 0, but other features are far from it.
        """
        measured = self._solve_from(np.zeros(len(self.effects)))
        if not self.undo or (misfit := self._misfit(measured.shifts)) < _LINEAR_RANGE**2:
            return measured
        start = np.zeros(len(self.effects))
        for number in 2 * np.flatnonzero(self.invertible).tolist():
            trials = np.tile(start, (len(_SCANNED_SHIFTS), 1))
            trials[:, number] = _SCANNED_SHIFTS
            start = min(trials, key=self._misfit)
        if self._misfit(start) > misfit - _LINEAR_RANGE**2:
            return measured
        again = self._solve_from(start)
        # Real violation is asymmetric too, and a shift that its constraint rules out could hide it.
        if np.abs(again.shifts).max() > _PLAUSIBLE_SHIFT:
            return measured
        return min(measured, again, key=lambda each: self._misfit(each.shifts))

    def _misfit(self, shifts: np.ndarray) -> float:
        """The square of the largest asymmetry that any combination of the features shows."""
        events = self._corrected(self.events.take(slice(_SCANNED_EVENTS)), shifts)
        if not events.weights.sum() > 0:
            return np.inf
        table = self.features(events)
        mean = balanced_weights(events) @ table / events.weights.sum()
        if self.reference:
            mean -= mean_of(self.features, self.reference.take(slice(4 * _SCANNED_EVENTS)))
        chi2 = np.sum((mean @ _whitening(table, events.weights)) ** 2)
        return float(chi2 - len(mean) / effective_events(events))

    def _solve_from(self, start: np.ndarray) -> MeasuredEffects:
        """Use the broad features until the effects are small, and then all of them."""
        measured, count = MeasuredEffects.unmeasured(self.effects, self.events), len(self.events)
        measured = replace(measured, shifts=start)
        shared = min(count, _MOST_VARIED) // len(self.effects)
        stages = (
            (self.features.broad, _BROAD_EVENTS, _FEWEST_VARIED, _BROAD_RIDGE),
            (self.features, max(_FITTED_EVENTS, shared), max(_FEWEST_VARIED, shared), 0.0),
        )
        for features, fitted, varied, ridge in stages:
            events = self.events.take(slice(fitted))
            for _ in range(_ROUNDS):
                corrected = self._corrected(events, measured.shifts)
                controls = self._learn(features, corrected, varied, measured.directions, ridge)
                shifts = self._newton(controls, events, measured.shifts, _NEWTON_STEPS)
                steps = [shifts - measured.shifts]
                if not ridge:  # the final responses must come from steps in the linear range
                    steps += [
                        d.step / 2 for d in measured.directions if d.step[self.invertible].any()
                    ]
                directions = self._directions(controls, corrected.take(slice(_FEWEST_VARIED)))
                measured = MeasuredEffects(shifts, directions, controls)
                if np.linalg.norm(steps @ controls.response.T, axis=1).max() < 2 * _LINEAR_RANGE:
                    break
        if count > fitted:
            measured = replace(measured, shifts=self._newton(controls, self.events, shifts, 0))
        return measured if len(controls.response) else replace(measured, controls=None)

    def _corrected(self, events: Events, shifts: np.ndarray) -> Events:
        return self.correct(events, Correction(self.effects, shifts)) if shifts.any() else events

    def _learn(
        self,
        features: Callable[[Events], np.ndarray],
        events: Events,
        varied: int,
        directions: Sequence[Direction],
        ridge: float,
    ) -> Controls:
        """The combinations of the features that respond most to the effects."""
        table = in_slices(features, events.take(slice(max(_FITTED_EVENTS, varied))), _SLICE)
        whitening = _whitening(table, events.weights[: len(table)], ridge)
        events, responses = events.take(slice(varied)), []
        for direction in directions:
            terms = self._changes(features, events, table[:varied], direction) @ whitening
            terms *= responsiveness(events)[:, None] / events.weights.sum()
            responses.append(np.concatenate([_shrunk(terms[:, g]) for g in self.features.groups]))
        per_sigma = np.linalg.solve([each.step for each in directions], responses).T
        basis, strengths, _ = np.linalg.svd(per_sigma, full_matrices=False)
        basis = basis[:, strengths**2 * self._tested > 0.01]
        return Controls(features, whitening @ basis, basis.T @ per_sigma)  # type: ignore[arg-type]

    def _changes(
        self,
        features: Callable[[Events], np.ndarray],
        events: Events,
        nominal: np.ndarray,
        direction: Direction,
    ) -> np.ndarray:
        """Each event's term in the response of the summed features.

        No event below the cuts is held. As many would enter under a step as leave under the
        opposite one, so each that leaves counts twice.
        """
        versions, coefficients, signs = zip(*direction.versions(events, self.effects), strict=True)
        joined = Events.concatenate(versions)
        selected, rows = self.select(joined)
        table = np.concatenate([-sign * nominal for sign in signs])
        if len(rows):
            table[rows] = in_slices(features, selected, _SLICE)
        if not direction.symmetrise:  # a change of rate must not pass for one of asymmetry
            mean = events.weights @ nominal / events.weights.sum()
            table += mean
            table[rows] -= 2 * mean
        weights = np.nan_to_num(
            joined.weights * np.repeat(coefficients, len(events)), False, 0, 0, 0
        )
        return (table * weights[:, None]).reshape(len(versions), *nominal.shape).sum(axis=0)

    def _newton(
        self, controls: Controls, events: Events, shifts: np.ndarray, steps: int
    ) -> np.ndarray:
        """Solve for the shifts with some checked steps, and a last one if that is short."""
        undone = self.invertible & self.undo
        if not (controls.response * undone).any():
            return shifts
        count, target = effective_events(events), np.zeros(len(controls.response))
        if self.reference:
            reference = self.reference.take(slice(4 * len(events)))
            target = mean_of(controls, reference)
            count /= 1 + count / effective_events(reference)
        precision = controls.precision(count)

        def step_from(shifts: np.ndarray) -> tuple[np.ndarray, float]:
            corrected = self._corrected(events, shifts)
            if not corrected.weights.sum() > 0:
                return 0 * shifts, np.inf
            slope = count * (mean_of(controls, corrected) - target) @ controls.response - shifts
            step = np.linalg.solve(precision, slope) * undone
            return step, step @ precision @ step

        step, distance = step_from(shifts)
        scale = 1.0
        for _ in range(steps):
            if distance < 1:
                break
            length = min(scale, _LONGEST_STEP / np.abs(step).max())
            after, remaining = step_from(shifts + length * step)
            # The secant corrects the length of later steps, where the response is not linear.
            progress = 1 - after @ precision @ step / distance
            scale = min(length / progress, 2.0) if progress > 0 else length / 2
            if remaining < distance:
                shifts, step, distance = shifts + length * step, after, remaining
            else:
                scale = min(scale, length / 2)
        is_short = distance < max(1, count * _LINEAR_RANGE**2)
        return np.clip(shifts + min(scale, 1) * step * is_short, -_LARGEST_SHIFT, _LARGEST_SHIFT)

    def _directions(self, controls: Controls, events: Events) -> tuple[Direction, ...]:
        """The principal axes of the measurement, with steps that stay in the linear range.

        Effects that act alike have a combination that does nothing, which only such axes find.
        """
        mixed = self.invertible & (np.abs(controls.response).sum(axis=0) > 0)
        response, steps = controls.response[:, mixed], np.eye(len(self.effects))
        information, axes = np.linalg.eigh(response.T @ response)
        lengths = _LINEAR_RANGE / np.sqrt(np.maximum(information, _LINEAR_RANGE**2))
        steps[np.ix_(mixed, mixed)] = (axes * (np.abs(axes) > 1e-12) * lengths).T
        precision = controls.precision(self._tested)
        variances = np.diag(np.linalg.inv(steps @ precision @ steps.T))
        return tuple(
            replace(Direction.of(step, self.effects, events, undone=undone), variance=variance)
            for step, undone, variance in zip(steps, mixed, variances, strict=True)
        )

    @property
    def _tested(self) -> float:
        return self.count or effective_events(self.events)


def _whitening(table: np.ndarray, weights: np.ndarray, ridge: float = 0.0) -> np.ndarray:
    """Turns odd features into uncorrelated ones of unit variance, each made of those before it."""
    covariance = (table.T * np.abs(weights)) @ table / np.abs(weights).sum()
    covariance += (_LEAST_VARIANCE + ridge * covariance.diagonal().mean()) * np.eye(len(covariance))
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def _shrunk(terms: np.ndarray) -> np.ndarray:
    """The sums of (events, features), with James–Stein shrinkage; 0 if noise could explain them."""
    sums = terms.sum(axis=0)
    noise = terms.T @ terms - np.outer(sums, sums) / len(terms)
    excess = sums @ sums - np.trace(noise)
    is_clear = excess > 4 * np.sqrt(2) * np.linalg.norm(noise) + 1e-12
    return sums * excess / (sums @ sums) if is_clear else 0 * sums
