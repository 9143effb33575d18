"""Distributions that reach far into a test's tail, with their exact ratio to the null.

Any proposal gives an unbiased p-value; these are shaped so that it is also a precise one.
"""

import math
from typing import Protocol

import numpy as np

from pvstat.inference.pvalues.null import NullDistribution

_LARGEST_TABLE = 20_000


class Proposal(Protocol):
    def draw(self, rng: np.random.Generator, toys: int) -> tuple[np.ndarray, np.ndarray]:
        """Draws, and the logarithms of their weights."""
        ...


class Shifted:
    """An equal mixture of shifts along the signal, each by a signed number of σ."""

    def __init__(self, null: NullDistribution, shifts: list[float]) -> None:
        self.null = null
        direction = null.signal / (np.linalg.norm(null.signal) or 1.0) / np.sqrt(null.variance)
        self.tilts = np.outer(shifts, direction)
        self.tilts[:, : null.discrete] = np.clip(self.tilts[:, : null.discrete], -20, 20)

    def draw(self, rng: np.random.Generator, toys: int) -> tuple[np.ndarray, np.ndarray]:
        null, tilts = self.null, self.tilts
        sizes = rng.multinomial(toys, np.full(len(tilts), 1 / len(tilts)))
        draws = np.vstack([null.draw(rng, n, tilt) for n, tilt in zip(sizes, tilts, strict=True)])
        log_ratios = (draws - null.mean) @ tilts.T - [null.log_tilt_norm(tilt) for tilt in tilts]
        return draws, math.log(len(tilts)) - np.logaddexp.reduce(log_ratios, axis=1)


class Widened:
    """Every fluctuation that nuisance parameters cannot absorb, with its variance inflated.

    Large counts and Gaussians are drawn together from a Gaussian, and counts then rounded. Small
    counts are drawn one by one from their own distribution times exp(t × deviance).
    """

    def __init__(self, null: NullDistribution, inflation: float, expected_inflation: float) -> None:
        self.null = null
        # Where q is near the largest that the counts allow, only a larger t gets there.
        self.inflation = min(inflation, 2 * expected_inflation)
        tilt = (1 - 1 / self.inflation) / 2 + math.log(inflation / self.inflation) / 8
        is_small = self._small_counts(expected_inflation)
        small, self.joint = np.flatnonzero(is_small).tolist(), np.flatnonzero(~is_small)
        self.tables = {index: self._table(index, tilt) for index in small}
        # The joint covariance is inflation × 1 − (inflation − 1) × the absorbed directions.
        self.axes, overlap, _ = np.linalg.svd(null.absorbed[self.joint], full_matrices=False)
        self.widths = np.sqrt(1 - (1 - 1 / self.inflation) * np.minimum(overlap, 1) ** 2)

    def _small_counts(self, inflation: float) -> np.ndarray:
        """Rounding adds noise to the weights, and so does widening what would be absorbed."""
        null, counts = self.null, slice(self.null.discrete)
        variance = null.variance[counts]
        rounding_cost = np.where(variance > 2 * inflation, inflation / (12 * variance), np.inf)
        absorbed = np.sum(null.absorbed[counts] ** 2, axis=1)
        widening_cost = absorbed * math.log(inflation / math.sqrt(2 * inflation - 1))
        reach = np.concatenate([null.trials, null.mean[null.kinds[1]]])
        is_small = np.zeros(len(null.mean), dtype=bool)
        is_small[counts] = (reach < _LARGEST_TABLE) & (
            rounding_cost > widening_cost + 0.1 / max(null.discrete, 1)
        )
        return is_small

    def _table(self, index: int, tilt: float) -> tuple[np.ndarray, np.ndarray]:
        """The cumulative distribution of one small count, and ln weight for each of its values."""
        null = self.null
        log_mass, deviance = null.count_table(index)
        if index >= len(null.pairs):
            tilt = min(tilt, 0.49)  # an unbounded count would run away
        tilt *= 1 - np.sum(null.absorbed[index] ** 2)
        log_mass = log_mass + tilt * deviance
        log_norm = np.logaddexp.reduce(log_mass)
        return np.cumsum(np.exp(log_mass - log_norm))[:-1], log_norm - tilt * deviance

    def draw(self, rng: np.random.Generator, toys: int) -> tuple[np.ndarray, np.ndarray]:
        null, joint = self.null, self.joint
        draws = np.empty((len(null.mean), toys))
        noise = rng.standard_normal((len(joint), toys))
        scale = np.sqrt(self.inflation * null.variance[joint])
        shaped = noise + self.axes * (self.widths - 1) @ (self.axes.T @ noise)
        draws[joint] = null.mean[joint, None] + scale[:, None] * shaped
        log_weights = np.sum(noise**2, axis=0) / 2 + np.log(self.widths).sum()
        log_weights += np.log(scale * math.sqrt(2 * math.pi)).sum()
        for index in joint.tolist():
            if index < null.discrete:
                draws[index] = np.rint(draws[index])
            log_weights += null.log_probability(index, draws[index])
        for index, (cumulative, table) in self.tables.items():
            draws[index] = values = np.searchsorted(cumulative, rng.random(toys))
            log_weights += table[values]
        # Impossible counts have no weight; they only need to be fittable.
        draws[: null.discrete] = np.maximum(draws[: null.discrete], 0)
        draws[: len(null.pairs)] = np.minimum(draws[: len(null.pairs)], null.trials[:, None])
        return draws.T, log_weights
