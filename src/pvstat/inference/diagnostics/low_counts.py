"""CLs where counts are too low for the asymptotic formulae: by an exact sum, or by toys.

Each data set is refitted for q̃. Where the data say little about the constrained parameters, their
true values are drawn from their constraints, and the auxiliary measurements stay as observed
(Cousins and Highland, Nucl. Instrum. Meth. A 320, 331). Fluctuating those measurements would break
the ties between equal counts, so that the smallest systematic would tighten a limit.

Where the data do measure those parameters, toys drawn from the constraints would be unlike the
data. Every parameter then keeps its fitted value, and the auxiliary measurements fluctuate about
it, as in the LHC's frequentist toys.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from pvstat._core.tasks import Jobs
from pvstat.inference.cls import ClsCurve, ensemble_cls, ensemble_curve
from pvstat.inference.likelihood.minimise import Minima, minimise_many, predict_many, scale_pairs
from pvstat.inference.likelihood.model import Data, Hypothesis
from pvstat.inference.likelihood.problem import Problem
from pvstat.inference.pvalues.tails import MAX_EXACT_OUTCOMES, toy_runner
from pvstat.inference.roots import first_crossing
from pvstat.inference.solution import Solution

_STEPS_BETWEEN_NODES = 10
_TESTED_RATIO = 1.6
"""q̃ is fitted at signals this far apart, and interpolated: the order that it gives the data sets
changes slowly. The data are treated as the toys are, so this cannot spoil the coverage."""
_TOLERANCE = 1e-3
_IMPOSSIBLE = 1e6
"""The q̃ of a data set that the signal cannot give, or whose fit failed."""
_MAX_TERMS = 2 * 10**6
"""Outcomes × nuisance points in an exact sum."""
_BACKGROUND_SHARE, _DEFICIT_SHARE = 0.25, 0.1
_MEASURED = 0.5
"""The data's shares of what is known of the constrained parameters, added up."""


def measures_systematics(solution: Solution) -> bool:
    """Whether the data measure constrained parameters that bear on the signal."""
    chosen, _, widths = solution.problem.systematics
    shares = 1 - (solution.covariance.errors[chosen] / widths) ** 2
    return bool(shares[solution.poi_covariances[chosen] != 0].sum() > _MEASURED)


class DataSets(NamedTuple):
    """Data sets, one to a column."""

    q: np.ndarray
    """q̃ at each tested signal."""
    log_weights: np.ndarray
    """ln of the probability, or the importance weight, at each signal of the curve."""
    failed: np.ndarray


@dataclass(frozen=True)
class SignalRange:
    """The hypotheses between no signal and the largest signal that a limit may need."""

    problem: Problem
    allowed: Hypothesis
    """The signal floats, with one sign."""
    nodes: np.ndarray
    """Sizes of the signal, rising from 0. Yields are interpolated linearly between them."""
    fits: np.ndarray
    """The fit to the data at each node, which sets the parameters that are not drawn."""
    frequentist: bool
    """The auxiliary measurements fluctuate, and no parameter is drawn."""

    @cached_property
    def signals(self) -> np.ndarray:
        """The points of the CLs curve."""
        count = len(self.nodes)
        steps = np.linspace(0, count - 1, (count - 1) * _STEPS_BETWEEN_NODES + 1)
        return np.interp(steps, np.arange(count), self.nodes)

    def exact(self, rng: np.random.Generator) -> DataSets | None:
        """Every outcome, with the constraints integrated numerically. None if they are too many."""
        pairs, totals = self.problem.pairs, self._totals[: self.problem.pairs]
        if self.frequentist:
            return None
        if np.log1p(totals).sum() + len(self._totals) - 2 * pairs > math.log(MAX_EXACT_OUTCOMES):
            return None
        points = {0: 1, 1: 512}.get(len(self.problem.systematics[0]), 2048)
        means = self._means(rng, points, offsets=0.5)
        highest = means[..., 2 * pairs :].max(axis=(0, 1))
        sizes = [int(n) + 1 for n in (*totals, *(highest + 5 * np.sqrt(highest) + 5))]
        if math.prod(sizes) > min(MAX_EXACT_OUTCOMES, _MAX_TERMS / points):
            return None
        free = np.transpose(list(np.ndindex(*(size for size in sizes if size > 1))))
        drawn = np.zeros((free.shape[1], len(sizes)))
        drawn[:, np.greater(sizes, 1)] = free.T
        counts = self._counts(drawn[:, :pairs], drawn[:, pairs:])
        log_mass = [
            _log_sum(np.log(mean) @ counts.T - mean.sum(axis=1, keepdims=True))
            for mean in _mix(self._between(self.nodes), means)
        ]
        q, failed = self._statistics(counts)
        return DataSets(q, log_mass - special.gammaln(counts + 1).sum(axis=1), failed)

    def toys(self, toys: int, rng: np.random.Generator, jobs: Jobs) -> DataSets:
        """One set of toys for all signals, drawn from a mixture of them and weighted to each."""
        batches = toy_runner(self.problem.model, rng, jobs).run(self._batch, toys)
        return DataSets(*map(np.hstack, zip(*batches, strict=True)))

    def curve(self, ensemble: DataSets, part: slice = slice(None)) -> ClsCurve:
        """CLs from this part of the data sets."""
        q, log_weights = ensemble.q[:, part], ensemble.log_weights[:, part]
        mixtures = zip(self._between(self.nodes[self._tested]), log_weights, strict=True)
        rows = (
            ensemble_cls(mix @ self._observed_q, mix @ q, log_signal, log_weights[0])
            for mix, log_signal in mixtures
        )
        return ensemble_curve(self.signals, rows)

    def _batch(self, toys: int, rng: np.random.Generator) -> DataSets:
        means, pairs = self._means(rng, toys, rng.random(toys)), self.problem.pairs
        # The mixture's last component is a deficit, in case the background rarely gives the data.
        means = np.concatenate([means, [self._scaled(means[0] * self._deficit(means))]])
        mixes = np.pad(self._between(self.nodes), (0, 1))
        mixes[-1, -1] = 1.0
        shares = np.full(len(mixes), (1 - _BACKGROUND_SHARE - _DEFICIT_SHARE) / (len(mixes) - 2))
        shares[[0, -1]] = _BACKGROUND_SHARE, _DEFICIT_SHARE
        sources = rng.choice(len(mixes), toys, p=shares)
        true = np.einsum("tk,ktb->tb", mixes[sources], means)
        totals = self._totals[:pairs]
        plus = rng.binomial(totals.astype(int), np.minimum(true[:, :pairs] / totals.clip(1), 1))
        counts = self._counts(plus, rng.poisson(true[:, 2 * pairs :].clip(max=1e15)))
        log_mass = np.array([(counts * np.log(m) - m).sum(axis=1) for m in _mix(mixes, means)])
        if self.frequentist:
            aux, log_density = self._auxiliary(rng, mixes, sources)
            log_mass += log_density
            q, failed = self._refit(Data(counts, aux))
        else:
            q, failed = self._statistics(counts)
        return DataSets(q, log_mass[:-1] - _log_sum(log_mass + np.log(shares)[:, None]), failed)

    def _auxiliary(
        self, rng: np.random.Generator, mixes: np.ndarray, sources: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each toy's auxiliary measurements, and their log-likelihood under each component."""
        model, chosen = self.problem.model, self.problem.systematics[0]
        means = mixes @ np.vstack([self.fits * model.aux_scale, model.observed.aux])
        counted, gaussian = (
            chosen[kind[chosen] > 0] for kind in (model.terms.tau, model.terms.precision)
        )
        rates, widths = means[:, counted].clip(1e-100), model.prior_width[gaussian]
        shifts = (means - means[0])[:, gaussian] / widths
        pulls = shifts[sources] + rng.standard_normal((len(sources), len(gaussian)))
        aux = np.tile(model.observed.aux, (len(sources), 1))
        aux[:, counted] = rng.poisson(rates[sources])
        aux[:, gaussian] = means[0, gaussian] + pulls * widths
        norms = rates.sum(axis=1) + (shifts**2).sum(axis=1) / 2
        return aux, np.log(rates) @ aux[:, counted].T + shifts @ pulls.T - norms[:, None]

    def _deficit(self, means: np.ndarray) -> np.ndarray:
        """The factors on the background that take away signal until it matches the data."""
        background, with_signal = means[:2].mean(axis=1)
        slopes = np.log(with_signal / background).clip(-5, 5)
        slopes /= max(abs(slopes).max(), 1e-300)

        def surplus(tilt: float) -> float:
            tilted = self._scaled(background * np.exp(-tilt * slopes))
            return float(slopes @ (self.problem.model.observed.counts - tilted))

        tilt = first_crossing(surplus, 0.0, 0.1, 5.0) if surplus(0.0) < 0 else 0.0
        return np.exp(-(5.0 if tilt is None else tilt) * slopes)

    @cached_property
    def _totals(self) -> np.ndarray:
        """Counts whose first entries are the pairs' totals, as whole numbers."""
        totals = np.zeros(len(self.problem.model.observed.counts))
        totals[: self.problem.pairs] = self.problem.pair_totals.round()
        return totals

    def _counts(self, plus: np.ndarray, unpaired: np.ndarray) -> np.ndarray:
        return np.hstack([plus, self._totals[: self.problem.pairs] - plus, unpaired])

    def _scaled(self, means: np.ndarray) -> np.ndarray:
        """A pair's two Poisson terms are its binomial, if they add up to its total."""
        return np.maximum(scale_pairs(means.clip(0), self._totals, self.problem.pairs), 1e-100)

    def _means(
        self, rng: np.random.Generator, points: int, offsets: float | np.ndarray
    ) -> np.ndarray:
        """Expected counts by node, point and bin, on a Latin hypercube if parameters are drawn."""
        model, chosen = self.problem.model, self.problem.systematics[0]
        if self.frequentist:
            return self._scaled(predict_many(model, self.fits))[:, None]
        strata = np.tile((np.arange(points) + offsets) / points, (len(chosen), 1))
        quantiles = rng.permuted(strata, axis=1).T
        aux, tau = model.observed.aux[chosen], model.terms.tau[chosen]
        values = aux + special.ndtri(quantiles) * model.prior_width[chosen]
        counted = tau > 0
        gamma = special.gammaincinv(aux[counted].clip(1e-9), quantiles[:, counted])
        values[:, counted] = gamma / tau[counted]
        means = []
        for fit in self.fits:
            truths = np.tile(fit, (points, 1))
            truths[:, chosen] = values.clip(*self.allowed.bounds[:, chosen])
            means.append(self._scaled(predict_many(model, truths)))
        return np.array(means)

    def _between(self, nodes: np.ndarray) -> np.ndarray:
        """The weight of each of these nodes at each signal, for linear interpolation."""
        return np.transpose([np.interp(self.signals, nodes, row) for row in np.eye(len(nodes))])

    @cached_property
    def _tested(self) -> list[int]:
        tested = [1]
        for index, node in enumerate(self.nodes):
            if node > _TESTED_RATIO * self.nodes[tested[-1]]:
                tested.append(index)
        return tested

    @cached_property
    def _observed_q(self) -> np.ndarray:
        return self._statistics(self.problem.model.observed.counts[None])[0][:, 0]

    def _statistics(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`_refit` with the observed auxiliary measurements, once for equal counts."""
        distinct, copies = np.unique(counts, axis=0, return_inverse=True)
        q, failed = self._refit(Data(distinct, self.problem.model.observed.aux))
        return q[:, copies], failed[copies]

    def _refit(self, data: Data) -> tuple[np.ndarray, np.ndarray]:
        """q̃ at each tested signal, negated where the best fit is larger, and which fits failed."""
        poi, fits = self.problem.poi, self.fits[self._tested]
        starts, held = np.tile(fits[0], (len(data.counts), 1)), []
        for fit, step in zip(fits, np.diff(fits, axis=0, prepend=fits[:1]), strict=True):
            held.append(self._fit(self.allowed.fixing(poi, fit[poi]), starts + step, data))
            starts = held[-1].points
        best = self._fit(self.allowed, held[0].points, data)
        values, distances = (np.array([found[part] for found in held]) for part in (1, 2))
        failed = np.isinf(best.distances) | (np.isinf(distances) & np.isfinite(values)).any(axis=0)
        signs = np.where(abs(best.points[:, poi]) > abs(fits[:, [poi]]), -1, 1)
        with np.errstate(invalid="ignore"):
            q = signs * np.clip(2 * (values - best.values), 0, _IMPOSSIBLE)
        return np.where(failed, _IMPOSSIBLE, q), failed

    def _fit(self, hypothesis: Hypothesis, starts: np.ndarray, data: Data) -> Minima:
        """A fit that fails, as one from an impossible start does, is repeated from the default."""
        model, bounds = self.problem.model, hypothesis.bounds
        found = minimise_many(model, bounds, starts, data, _TOLERANCE)
        if (failed := np.isinf(found.distances)).any():
            again = minimise_many(model, bounds, hypothesis.start, data.take(failed), _TOLERANCE)
            for old, new in zip(found, again, strict=True):
                old[failed] = new
        return found


def _mix(weights: np.ndarray, arrays: np.ndarray) -> Iterable[np.ndarray]:
    return (np.tensordot(row[row > 0], arrays[row > 0], 1) for row in weights)


def _log_sum(terms: np.ndarray) -> np.ndarray:
    """ln Σ exp over the rows, several times faster than `scipy.special.logsumexp`."""
    largest = terms.max(axis=0)
    return largest + np.log(np.exp(terms - largest).sum(axis=0))
