"""Toys with a bump planted in a random window, and the weights that undo it."""

import math
from dataclasses import dataclass

import numpy as np

from pvstat.bumps.family import Fit, pad
from pvstat.bumps.fitting import FEWEST_PARAMETERS, Model, Scratch, fit, new_scratch
from pvstat.bumps.procedure import Procedure
from pvstat.jit import njit
from pvstat.significance import significance_of

_UNTILTED_SHARE = 0.05
"""Of the toys, which bounds every weight."""
_WIDTH_RATIO = 1.25
"""Windows closer in width than this are so alike that one stands for the others."""
_CELLS = 2**18


@dataclass(frozen=True, kw_only=True, eq=False)
class Mixture:
    """Spectra that multiply the background by exp(tilt × window + shifts · basis).

    Each is the likeliest way for the background to fake the observed significance in its window:
    the shifts keep the refitted background where it was.
    """

    null: Fit
    first: np.ndarray
    stop: np.ndarray
    tilt: np.ndarray
    shifts: np.ndarray
    added: np.ndarray
    """How many more events each expects than the background."""

    def draw(self, toys: int, generator: np.random.Generator) -> np.ndarray:
        bins = np.arange(len(self.null.expected))
        chosen = generator.integers(len(self.tilt), size=toys)
        inside = (self.first[chosen, None] <= bins) & (bins < self.stop[chosen, None])
        logs = self.tilt[chosen, None] * inside + self.shifts[chosen] @ self._basis
        logs[generator.random(toys) < _UNTILTED_SHARE] = 0
        means = np.exp(self.null.model.offset[bins] + self.null.values @ self._basis + logs)
        return generator.poisson(means).astype(float)

    def weights(self, toys: np.ndarray) -> np.ndarray:
        """Each toy's probability under the background over that under the mixture."""
        mean_ratio = np.empty(len(toys))
        rows = max(1, _CELLS // len(self.tilt))
        for start in range(0, len(toys), rows):
            counts = toys[start : start + rows].T
            below = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])
            logs = self.shifts @ (self._basis @ counts) - self.added[:, None]
            logs += self.tilt[:, None] * (below[self.stop] - below[self.first])
            mean_ratio[start : start + rows] = np.exp(np.clip(logs, -50, 600)).mean(axis=0)
        return 1 / (_UNTILTED_SHARE + (1 - _UNTILTED_SHARE) * mean_ratio)

    @property
    def _basis(self) -> np.ndarray:
        return self.null.model.basis[:, : len(self.null.expected)]


def make_mixture(procedure: Procedure, level: float) -> Mixture:
    """The mixture that aims at a local surprise of `level`."""
    null, (narrowest, widest) = procedure.null, procedure.widths
    bins, most = len(null.expected), len(null.values)
    steps = math.ceil(math.log(widest / narrowest, _WIDTH_RATIO)) + 1
    widths = np.unique(np.rint(np.geomspace(narrowest, widest, steps))).astype(int)
    # A toy may choose another number of parameters, and then fakes a bump in another way.
    sizes = {min(max(null.parameters + more, FEWEST_PARAMETERS), most) for more in (-1, 0, 1, 3)}
    plan = np.array(
        [(i, i + w, k) for k in sorted(sizes) for w in widths for i in range(bins - w + 1)]
    )
    logs = null.model.offset + null.values @ null.model.basis
    model = Model(logs.copy(), null.model.basis, logs)
    tilt, added = np.zeros((2, len(plan)))
    shifts = np.zeros((len(plan), most))
    z = max(significance_of(-level), 1.0)
    kept = pad(np.ones(bins))
    _aim(model, kept * np.exp(logs), kept, plan, z, tilt, shifts, added, new_scratch(model))
    used = (tilt > 0) | ~np.any(tilt > 0)
    return Mixture(
        null=null,
        first=plan[used, 0],
        stop=plan[used, 1],
        tilt=tilt[used],
        shifts=shifts[used],
        added=added[used],
    )


@njit(error_model="numpy")
def _aim(
    model: Model,
    background: np.ndarray,
    kept: np.ndarray,
    plan: np.ndarray,
    z: float,
    tilts: np.ndarray,
    shifts: np.ndarray,
    added: np.ndarray,
    work: Scratch,
) -> None:
    """For each row of `plan`, find the tilt whose spectrum lies `z` from the background.

    A window that cannot get there, since the fit would absorb the bump, keeps a tilt of 0.
    """
    for row in range(len(plan)):
        first, stop, k = plan[row, 0], plan[row, 1], plan[row, 2]
        due = 0.0
        for i in range(first, stop):
            due += background[i]
        if due < math.exp(-z * z / 2 - 12):  # too rare to add to the p-value
            continue
        tilt, low, high = math.log1p(z / math.sqrt(due)), 0.0, math.inf
        for _ in range(12):
            for i in range(first, stop):
                model.offset[i] = model.anchor[i] + tilt
            fit(model, background, kept, shifts[row], k, work)
            distance = more = 0.0
            for i in range(len(kept)):
                gained = kept[i] * work.expected[i] - background[i]
                more += gained
                distance += kept[i] * work.expected[i] * (work.log_expected[i] - model.anchor[i])
            reached = math.sqrt(max(2 * (distance - more), 1e-12))
            if abs(reached - z) < 0.1:
                tilts[row], added[row] = tilt, more
                break
            low, high = (tilt, high) if reached < z else (low, tilt)
            tilt = min(math.log1p(math.expm1(tilt) * z / reached), tilt + 3)
            if not low < tilt < high:
                tilt = (low + high) / 2
        for i in range(first, stop):
            model.offset[i] = model.anchor[i]
        for j in range(k if tilts[row] == 0 else 0):
            shifts[row, j] = 0.0
