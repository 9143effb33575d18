"""The null hypothesis as a list of independent random numbers, from which toys are made."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pvstat.inference.likelihood.minimise import (
    covariance,
    differentiate,
    expected_counts,
    row_jacobian,
)
from pvstat.inference.likelihood.model import Data
from pvstat.inference.likelihood.problem import Problem

_MOST_LINEARISED = 400
"""With more parameters, a dense linear guess at each toy's fit costs more than it saves."""
_STIRLING = np.array([math.lgamma(n + 1) - n * math.log(n) + n for n in range(1, 31)])


@dataclass(frozen=True)
class NullDistribution:
    """Each filled pair's plus count given its total, each lone bin, and each auxiliary measurement.

    Their distributions are those at the null fit, `truth`. They are ordered binomial, Poisson,
    Gaussian. A *draw* is one value of each.
    """

    problem: Problem
    truth: np.ndarray
    pairs: np.ndarray
    bins: np.ndarray
    constraints: np.ndarray
    trials: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    discrete: int
    """How many are counts."""

    @property
    def share(self) -> np.ndarray:
        return self.mean[: len(self.pairs)] / self.trials

    def draw(
        self, rng: np.random.Generator, toys: int, tilt: np.ndarray | None = None
    ) -> np.ndarray:
        """`tilt` multiplies each number's distribution by exp(tilt × number)."""
        tilt = np.zeros(len(self.mean)) if tilt is None else tilt
        binomial, poisson, gaussian = self.kinds
        draws = np.empty((len(self.mean), toys))
        odds = self.share * np.exp(tilt[binomial])
        share = odds / (odds + 1 - self.share)
        # One number at a time: NumPy then sets up its sampler once, not once a toy.
        for index, (trials, chance) in enumerate(zip(self.trials, share, strict=True)):
            draws[index] = rng.binomial(int(trials), chance, toys)
        rate = np.minimum(self.mean[poisson] * np.exp(tilt[poisson]), 1e18)
        draws[poisson] = rng.poisson(rate[:, None], draws[poisson].shape)
        centre = self.mean[gaussian] + tilt[gaussian] * self.variance[gaussian]
        noise = rng.standard_normal(draws[gaussian].shape)
        draws[gaussian] = centre[:, None] + np.sqrt(self.variance[gaussian])[:, None] * noise
        return draws.T

    def log_tilt_norm(self, tilt: np.ndarray) -> float:
        """ln E exp(tilt · (draw − mean))."""
        binomial, poisson, gaussian = self.kinds
        growth = np.expm1(tilt[: self.discrete])
        return float(
            self.trials @ np.log1p(self.share * growth[binomial])
            + self.mean[poisson] @ growth[poisson]
            - self.mean[: self.discrete] @ tilt[: self.discrete]
            + self.variance[gaussian] @ tilt[gaussian] ** 2 / 2
        )

    def log_probability(self, index: int, values: np.ndarray) -> np.ndarray:
        """Of one of the numbers: a density if it is Gaussian."""
        mean = self.mean[index]
        if index >= self.discrete:
            variance = self.variance[index]
            return -((values - mean) ** 2) / (2 * variance) - np.log(2 * np.pi * variance) / 2
        if index >= len(self.pairs):
            return _log_poisson(values, mean)
        trials = self.trials[index]
        return (
            _log_poisson(values, mean)
            + _log_poisson(trials - values, trials - mean)
            - _log_poisson(np.array([trials]), trials)
        )

    def count_table(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """ln of the probability, and the deviance, of each value that a small count can take."""
        if index not in self._count_tables:
            mean = self.mean[index]
            if index < len(self.pairs):
                values = np.arange(self.trials[index] + 1)
                deviance = _deviance(values, mean) + _deviance(values[::-1], values[-1] - mean)
            else:
                values = np.arange(mean + 40 * math.sqrt(mean) + 40)
                deviance = _deviance(values, mean)
            self._count_tables[index] = self.log_probability(index, values), deviance
        return self._count_tables[index]

    @cached_property
    def _count_tables(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        return {}

    @property
    def kinds(self) -> tuple[slice, slice, slice]:
        pairs = len(self.pairs)
        return slice(pairs), slice(pairs, self.discrete), slice(self.discrete, None)

    def data(self, draws: np.ndarray) -> Data:
        observed, pairs = self.problem.model.observed, len(self.pairs)
        counts = np.zeros((len(draws), len(observed.counts)))
        counts[:, self.pairs] = draws[:, :pairs]
        counts[:, self.pairs + self.problem.pairs] = self.trials - draws[:, :pairs]
        counts[:, self.bins] = draws[:, pairs : pairs + len(self.bins)]
        aux = np.tile(observed.aux, (len(draws), 1))
        aux[:, self.constraints] = draws[:, pairs + len(self.bins) :]
        return Data(counts, aux)

    def response(self, parameters: np.ndarray) -> np.ndarray:
        """How each number's mean, in its own standard deviations, follows each parameter."""
        jacobian = row_jacobian(self.problem.model, self.truth, self.problem.pairs, parameters)
        return self._standardised(jacobian, self.constraints[:, None] == parameters)

    def _standardised(self, rows: np.ndarray, constrained: np.ndarray) -> np.ndarray:
        """Changes of the rows, and of the constrained parameters, as changes of the numbers."""
        slopes = [
            rows[self.pairs] * self.trials[:, None],
            rows[self.bins - self.problem.pairs],
            constrained * self.problem.model.aux_scale[self.constraints, None],
        ]
        return np.concatenate(slopes) / np.sqrt(self.variance)[:, None]

    @cached_property
    def _linearised(self) -> tuple[np.ndarray, np.ndarray]:
        model, floating = self.problem.model, self.problem.null.floating.copy()
        if self.problem.pairs:  # the pairs' own yields follow their totals, which do not vary
            floating &= model.constrained | (np.arange(len(floating)) >= model.terms.locals)
        units = model.terms.unit[floating]
        response = self.response(np.flatnonzero(floating)) * units
        basis, sizes, axes = np.linalg.svd(response, full_matrices=False)
        kept = sizes > 1e-6
        moves = np.zeros((kept.sum(), len(floating)))
        moves[:, floating] = axes[kept] / sizes[kept, None] * units
        return basis[:, kept], moves

    @property
    def absorbed(self) -> np.ndarray:
        """An orthonormal basis of the fluctuations that nuisance parameters can absorb."""
        return self._linearised[0]

    def guess_fits(self, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """To first order: each draw's null fit, and how its best fit differs from that."""
        if len(self.truth) > _MOST_LINEARISED:
            return np.tile(self.truth, (len(draws), 1)), np.zeros((len(draws), len(self.truth)))
        basis, moves = self._linearised
        deviations = (draws - self.mean) / np.sqrt(self.variance)
        least = 1e-12 / self.problem.model.terms.unit[self.problem.poi] ** 2
        strength = deviations @ self.signal / max(self.signal @ self.signal, least)
        strength = np.clip(strength, *self.problem.best.bounds[:, self.problem.poi])
        along = -(self.signal_response @ basis) @ moves
        along[self.problem.poi] = 1.0
        return self.truth + deviations @ basis @ moves, np.outer(strength, along)

    @cached_property
    def signal_response(self) -> np.ndarray:
        return self.response(np.array([self.problem.poi]))[:, 0]

    @cached_property
    def signal(self) -> np.ndarray:
        """The part of the signal's response that no nuisance parameter can mimic."""
        problem, model = self.problem, self.problem.model
        counts = expected_counts(model, self.truth, model.observed.counts)
        asimov = Data(counts, self.truth * model.aux_scale)
        # Along the signal's column of the covariance, the other parameters compensate for it.
        floating = problem.unstuck(problem.best, self.truth)
        move = covariance(model, self.truth, floating, asimov, False).column(problem.poi)
        move /= move[problem.poi]
        terms = model.terms._replace(pairs=problem.pairs)
        neighbours = terms.neighbours[problem.pairs :]
        jacobian = differentiate(terms, self.truth, asimov).row_jacobian[: len(neighbours)]
        rows = (jacobian * move[neighbours]).sum(axis=1, keepdims=True)
        return self._standardised(rows, move[self.constraints, None])[:, 0]


def null_distribution(
    problem: Problem, truth: np.ndarray, expected: np.ndarray
) -> NullDistribution:
    """The distribution at `truth`, where the bins' yields are `expected`."""
    model, count = problem.model, problem.pairs
    expected = np.maximum(expected, 0.0)
    totals = problem.pair_totals
    pairs = totals.nonzero()[0]
    trials = np.maximum(np.rint(totals[pairs]), 1.0)
    plus = expected[pairs]
    share = np.minimum(np.maximum(plus / (plus + expected[pairs + count]), 1e-12), 1 - 1e-12)
    bins = 2 * count + (expected[2 * count :] > 1e-30).nonzero()[0]
    tau, precision = model.terms.tau, model.terms.precision
    poisson, gaussian = ((problem.null.floating * scale).nonzero()[0] for scale in (tau, precision))
    rates = np.concatenate([expected[bins], np.maximum(tau[poisson] * truth[poisson], 1e-30)])
    return NullDistribution(
        problem,
        truth,
        pairs,
        bins,
        np.concatenate([poisson, gaussian]),
        trials,
        mean=np.concatenate([trials * share, rates, truth[gaussian]]),
        variance=np.concatenate([trials * share * (1 - share), rates, 1 / precision[gaussian]]),
        discrete=len(pairs) + len(rates),
    )


def _log_poisson(counts: np.ndarray, mean: float) -> np.ndarray:
    """By Stirling's series, since terms of size n ln n would swamp the result at large counts."""
    n = np.maximum(counts, 1.0)
    stirling = np.log(2 * np.pi * n) / 2 + (1 - (1 - 2 / (7 * n * n)) / (30 * n * n)) / (12 * n)
    stirling = np.where(n <= 30, _STIRLING[np.minimum(n, 30).astype(int) - 1], stirling)
    filled = (n - mean) - n * np.log1p(np.maximum((n - mean) / mean, 1e-16 - 1)) - stirling
    return np.where(counts > 0, filled, np.where(counts == 0, -mean, -np.inf))


def _deviance(counts: np.ndarray, mean: float) -> np.ndarray:
    return 2 * (counts * np.log(np.maximum(counts, 1) / mean) - counts + mean)
