"""Mass spectra that add up over chunks, and the Poisson counts that they amount to."""

import math
from dataclasses import dataclass

import numpy as np


def mass_edges(start: float, sqrt_s: float, bin_width: float) -> np.ndarray:
    """Bins of one relative width, from `start` up to √s. They do not depend on the data."""
    bins = math.floor(math.log(sqrt_s / start) / math.log1p(bin_width))
    return start * (1 + bin_width) ** np.arange(bins + 1)


@dataclass(frozen=True, eq=False)
class WeightedSpectrum:
    sums: np.ndarray
    """(3, bins): the entries, Σw and Σ|w|."""
    heaviest: np.ndarray
    """The largest |w| in each bin."""

    @classmethod
    def fill(cls, edges: np.ndarray, mass: np.ndarray, weights: np.ndarray) -> "WeightedSpectrum":
        inside = (mass >= edges[0]) & (mass < edges[-1])
        index = np.searchsorted(edges, mass[inside], side="right") - 1
        weights, size = weights[inside], np.abs(weights[inside])
        heaviest = np.zeros(len(edges) - 1)
        np.maximum.at(heaviest, index, size)
        sums = [np.bincount(index, terms, len(heaviest)) for terms in (None, weights, size)]
        return cls(np.array(sums, dtype=np.float64), heaviest)

    def __add__(self, other: "WeightedSpectrum") -> "WeightedSpectrum":
        return WeightedSpectrum(self.sums + other.sums, np.maximum(self.heaviest, other.heaviest))

    @property
    def entries(self) -> np.ndarray:
        return self.sums[0]

    def counts(self, first: int, rng: np.random.Generator) -> np.ndarray:
        """Whole counts from the bin `first` on, which fluctuate no more than Poisson counts do.

        Equal weights give the entries. Otherwise the unit is the heaviest weight, as if events
        were unweighted by rejection, so that no single event can pass for several. Negative
        weights add variance but no yield, and enlarge the unit by Σ|w|/Σw.
        """
        _, total, size = self.sums[:, first:]
        if total.sum() <= 0:
            return np.zeros(len(total))
        unit = self.heaviest[first:].max() * size.sum() / total.sum()
        exact = np.round(np.maximum(total, 0) / unit, 4)  # sums of equal weights carry rounding
        return np.floor(exact + rng.random(len(exact)))
