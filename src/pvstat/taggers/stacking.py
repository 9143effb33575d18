"""How far to trust each of several taggers, judged on events that they had not yet seen."""

import numpy as np

from pvstat.taggers.quality import miss_probability

_SWEEPS = 200
# Keeps f from vanishing, so that a search always makes its test, at no cost in evidence.
_FLOOR = 1e-4


class Stack:
    """Non-negative weights for members' log-odds. Members that predict nothing shrink away."""

    def __init__(self, members: int, memory: float = 3.0, doubt: float = 1.0) -> None:
        self.weights = np.full(members, _FLOOR)
        self._memory = memory
        self._doubt = doubt
        self._slope = np.zeros(members)
        self._curvature = np.zeros((members, members))

    def update(
        self, predictions: np.ndarray, counts: np.ndarray, prior: np.ndarray, growth: float
    ) -> None:
        """Take in (members, events) predictions for a new block.

        `counts` are its weights in effective events. `growth` is the factor by which the block
        enlarges the data: the members change, so older blocks fade as a power of it.
        """
        predictions = predictions.astype(np.float64)
        miss = miss_probability(self.weights @ predictions + prior)
        # Spreading the negative weights over all events keeps the curvature positive.
        positive = np.abs(counts) * max(counts.sum(), 0) / max(np.abs(counts).sum(), 1e-300)
        curvature = (predictions * (positive * miss * (1 - miss))) @ predictions.T
        slope = predictions @ (counts * miss) + curvature @ self.weights
        fade = growth**-self._memory
        self._slope = fade * self._slope + slope
        self._curvature = fade * self._curvature + curvature
        self._solve()

    def _solve(self) -> None:
        """Maximise the quadratic model of the likelihood, one weight at a time."""
        curvature = self._curvature + np.diag(1 + 0.02 * np.diag(self._curvature))
        weights = self.weights.copy()
        for _ in range(_SWEEPS):
            before = weights.copy()
            for member, row in enumerate(curvature):
                step = (self._slope[member] - row @ weights) / row[member]
                weights[member] = max(weights[member] + step, 0)
            if np.abs(weights - before).max() < 1e-3:
                break
        # As James and Stein would: noise alone gives each weight in use about one unit of χ².
        chi2 = weights @ curvature @ weights
        self.weights = np.maximum(weights * chi2 / (chi2 + self._doubt), _FLOOR)
