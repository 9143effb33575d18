"""An exhaustive scan for one corner of phase space where an odd feature is asymmetric.

Gradient descent needs several times more events to notice a small region than a scan does. The
corner is a box in the even features. Inside it, f is linear in a few odd ones; outside, it is 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pvstat.taggers.features import SOFT_LIMIT
from pvstat.taggers.tensors import torch

_BINS = 64
_MOST_SEEDS = 4
_SEED_BUDGET = 600_000  # events × seeds in one scan
_WIDEST = 0.3
_SWEEPS = 4
_FIRST_SCAN = 1000
_RESCAN_GROWTH = 1.4
# What one more cut or odd feature must add to χ², which chance alone seldom does.
_PRICE = 9.0
_FEWEST = 20.0

Box = dict[int, tuple[int, int]]
"""For each even feature that is cut on, its first bin and the one past its last."""


@dataclass(frozen=True, eq=False)
class Corner:
    cuts: np.ndarray
    """A row for each cut: the feature, its first bin, and the one past its last."""
    slopes: np.ndarray
    """For each odd feature. They are the table's last columns."""

    def __call__(self, table: np.ndarray) -> np.ndarray:
        f = np.zeros(len(table), dtype=np.float32)
        for feature in np.flatnonzero(self.slopes):
            f += self.slopes[feature] * table[:, feature - len(self.slopes)]
        for feature, low, high in self.cuts:
            bins = _bin(table[:, feature])
            f *= (bins >= low) & (bins < high)
        return f


class CornerScan:
    """Keeps the best corner so far, and looks again whenever the events have grown enough."""

    def __init__(self, even: int, odd: int) -> None:
        self.corner = Corner(np.zeros((0, 3), dtype=int), np.zeros(odd, dtype=np.float32))
        self._bins = np.zeros((even, 0), dtype=np.uint8)
        self._sums = torch.zeros((even, _BINS, 2 * odd), dtype=torch.float32)
        self._best: list[tuple[Box, int]] = []

    def update(self, table: np.ndarray, weights: np.ndarray) -> None:
        """`table` holds the scaled features of all events so far; `weights` have a size near 1."""
        even, seen = self._bins.shape
        if len(table) < max(_RESCAN_GROWTH * seen, _FIRST_SCAN):
            return
        self._take_in(table[seen:], weights[seen:])
        odd = table[:, even:]
        starts = [*self._best, *self._seeds()]
        grown = [self._grow(box, feature, odd, weights) for box, feature in starts]
        _, box, _ = max(grown, key=lambda found: found[0])
        rows = self._inside(box)
        terms = odd[rows] * weights[rows, None]
        slopes, feature = _fit_slopes(terms)
        self._best = [(box, feature)]
        cuts = np.array([(feature, *span) for feature, span in box.items()], dtype=int)
        self.corner = Corner(cuts.reshape(-1, 3), slopes)

    def _take_in(self, table: np.ndarray, weights: np.ndarray) -> None:
        even = len(self._bins)
        parts = [self._bins]
        for start in range(0, len(table), 2048):
            rows = slice(start, start + 2048)
            parts.append(_bin(table[rows, :even].T))
            terms = table[rows, even:] * weights[rows, None]
            values = torch.from_numpy(np.concatenate([terms, terms * terms], axis=1))
            for sums, bins in zip(self._sums, torch.from_numpy(parts[-1]).long(), strict=True):
                sums.index_add_(0, bins, values)
        self._bins = np.concatenate(parts, axis=1)

    def _seeds(self) -> list[tuple[Box, int]]:
        """The most asymmetric narrow cuts, each on another even feature."""
        sums, squares = np.split(self._sums.numpy().transpose(0, 2, 1), 2, axis=1)
        coarse = [part.reshape(*part.shape[:2], -1, 2).sum(axis=-1) for part in (sums, squares)]
        chi2, low, high = _best_spans(coarse[0], coarse[1], _WIDEST)
        count = np.clip(_SEED_BUDGET // self._bins.shape[1], 1, _MOST_SEEDS)
        chosen = [(e, int(chi2[e].argmax())) for e in np.argsort(-chi2.max(axis=1))[:count]]
        return [({int(e): (2 * low[e, o], 2 * high[e, o])}, o) for e, o in chosen]

    def _grow(
        self, box: Box, feature: int, odd: np.ndarray, weights: np.ndarray
    ) -> tuple[float, Box, int]:
        """Add, move and drop cuts while that pays. Returns χ² less the price of the cuts."""
        box = dict(box)
        terms = odd[:, feature] * weights
        for _ in range(_SWEEPS):
            gains, low, high, value = self._scan(range(len(self._bins)), box, terms)
            new = int(gains.argmax())
            settled = gains[new] <= value + _PRICE
            if not settled:
                box[new] = low[new], high[new]
            for cut in list(box):
                del box[cut]
                gains, low, high, value = self._scan([cut], box, terms, 1 if box else _WIDEST)
                if not box or gains[0] > value + _PRICE:
                    box[cut], value = (low[0], high[0]), float(gains[0])
            if settled:
                break
        return value - _PRICE * len(box), box, feature

    def _scan(
        self, features: Sequence[int], box: Box, terms: np.ndarray, share: float = 1
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """The best further cut on each feature, as `_best_spans` gives it, and χ² without one."""
        rows = self._inside(box) if box else slice(None)
        inside = terms[rows].astype(np.float64)
        values = inside, inside * inside
        sums = np.zeros((2, len(features), _BINS))
        for index, feature in enumerate(features):
            bins = self._bins[feature][rows].astype(np.intp)
            sums[:, index] = [np.bincount(bins, value, _BINS) for value in values]
        total, variance = sums[:, 0].sum(axis=1)
        return *_best_spans(sums[0], sums[1], share), total**2 / (variance + _FEWEST)

    def _inside(self, box: Box) -> np.ndarray:
        inside = np.ones(self._bins.shape[1], dtype=bool)
        for feature, (low, high) in box.items():
            inside &= (self._bins[feature] >= int(low)) & (self._bins[feature] < int(high))
        return np.flatnonzero(inside)


def _bin(scaled: np.ndarray) -> np.ndarray:
    bins = (scaled + np.float32(SOFT_LIMIT)) * np.float32(_BINS / (2 * SOFT_LIMIT))
    return bins.clip(0, _BINS - 1).astype(np.uint8, order="C")


def _best_spans(
    sums: np.ndarray, squares: np.ndarray, share: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Along the last axis, the largest χ² of any run of bins, and that run's two ends.

    A run may hold `share` of the variance at most.
    """
    bins = sums.shape[-1]
    low, high = np.triu_indices(bins + 1, 1)
    total, variance = (
        np.concatenate([np.zeros_like(part[..., :1]), part.cumsum(axis=-1)], axis=-1)
        for part in (sums, squares)
    )
    held = variance[..., high] - variance[..., low]
    chi2 = (total[..., high] - total[..., low]) ** 2 / (held + _FEWEST)
    chi2 *= held <= share * variance[..., -1:]
    # A run that is open at one end has one edge fewer to fit to noise.
    best = (chi2 - _PRICE / 2 * ((low > 0) & (high < bins))).argmax(axis=-1)
    return np.take_along_axis(chi2, best[..., None], -1)[..., 0], low[best], high[best]


def _fit_slopes(terms: np.ndarray) -> tuple[np.ndarray, int]:
    """Log-odds to first order, from the odd features that pay their price; and the best of them."""
    sums = terms.sum(axis=0, dtype=np.float64)
    curvature = terms.T @ terms + _FEWEST * np.eye(len(sums))
    slopes = np.zeros(len(sums), dtype=np.float32)
    chosen: list[int] = []
    left, spread = sums.copy(), curvature.copy()
    while (gains := left**2 / np.maximum(np.diag(spread), 1)).max() > _PRICE:
        chosen.append(best := int(gains.argmax()))
        share = spread[best] / spread[best, best]
        left, spread = left - share * left[best], spread - np.outer(share, spread[best])
    slopes[chosen] = 2 * np.linalg.solve(curvature[np.ix_(chosen, chosen)], sums[chosen])
    return slopes, int((sums**2 / np.diag(curvature)).argmax())
