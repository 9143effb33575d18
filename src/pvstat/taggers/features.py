"""Bounded, invariant functions of the jets, each either even or odd under parity."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pvstat.events.coordinates import polar_coordinates
from pvstat.events.record import Events
from pvstat.taggers.inputs import Inputs

SOFT_LIMIT = 4.0


def jet_features(events: Events, inputs: Inputs, jets: int) -> tuple[np.ndarray, np.ndarray]:
    """The even and the odd features of so many jets: float32, one row a feature.

    Only products and sums act on the signed sines, so parity negates the odd rows exactly.
    """
    pt, eta, phi = (part.T.astype(np.float32) for part in polar_coordinates(events, jets))
    present = (pt > 0).astype(np.float32)
    cos = np.cos(np.abs(phi)) * present
    sin = np.sin(np.abs(phi)) * np.sign(phi)
    total = np.maximum(pt.sum(axis=0), 1)
    share = pt / total
    i, j = np.array(list(combinations(range(jets), 2))).T
    both = present[i] * present[j]
    gap = (eta[j] - eta[i]) * both
    middle = (eta[j] + eta[i]) * both / 2
    cos_gap = cos[j] * cos[i] + sin[j] * sin[i]
    sin_gap = sin[j] * cos[i] - cos[j] * sin[i]
    # A pair's squared mass over 2 pT pT', kept from vanishing for jets that nearly touch.
    distance = np.cosh(gap) - cos_gap + np.float32(0.05)
    even = [
        np.log(np.maximum(pt, 1) / total) * present,
        np.log(np.maximum(pt, 1))[[0, 2]],
        eta,
        share * np.sinh(eta),
        np.abs(eta),
        gap,
        cos_gap,
        np.log(distance) * both,
        present[3:],
        sin[2:] * sin[1],
        inputs.columns(events, jets, encode=True).T,
    ]
    twist, lean = sin_gap * gap, sin_gap * np.tanh(middle)
    angles = _out_of_plane(eta, cos, sin, present)
    odd = [sin_gap, twist, lean, twist * cos_gap, twist / distance, lean / distance]
    odd += [angles, _sharp(angles), _sharp(twist)]
    return np.concatenate(even), np.concatenate(odd)


def _out_of_plane(
    eta: np.ndarray, cos: np.ndarray, sin: np.ndarray, present: np.ndarray
) -> np.ndarray:
    """For each three jets, the sine of the last one's angle to the plane of the others."""
    x, y, z = cos / np.cosh(eta), sin / np.cosh(eta), np.tanh(eta) * present
    i, j, k = np.array(list(combinations(range(len(eta)), 3))).T
    normal = [y[i] * z[j] - z[i] * y[j], z[i] * x[j] - x[i] * z[j], x[i] * y[j] - y[i] * x[j]]
    volume = normal[0] * x[k] + normal[1] * y[k] + normal[2] * z[k]
    return volume / np.sqrt(sum(part * part for part in normal) + np.float32(1e-6))


def _sharp(odd: np.ndarray) -> np.ndarray:
    """Nearly the sign, for asymmetries that do not fade as events approach their mirror images."""
    return odd / np.sqrt(odd * odd + np.float32(1e-3))


@dataclass(frozen=True, eq=False)
class Scaling:
    """Brings each feature to about unit size, and bounds it: tails are what a network overfits."""

    centres: np.ndarray
    widths: np.ndarray

    @classmethod
    def fit(cls, even: np.ndarray, odd: np.ndarray) -> "Scaling":
        rows = np.concatenate([even, odd]).astype(np.float64)
        centres = np.r_[rows[: len(even)].mean(axis=1), np.zeros(len(odd))][:, None]
        # Zero mostly stands for an absent jet. Counting it would blow up the features of rare ones.
        filled = rows != 0
        squares = ((rows - centres) ** 2 * filled).sum(axis=1) / np.maximum(filled.sum(axis=1), 1)
        widths = np.sqrt(squares)[:, None]
        widths[widths <= 1e-6 * np.abs(centres)] = 1
        return cls(centres.astype(np.float32), widths.astype(np.float32))

    def __call__(self, even: np.ndarray, odd: np.ndarray) -> np.ndarray:
        rows = ((np.concatenate([even, odd]) - self.centres) / self.widths).clip(-1e6, 1e6)
        return rows / np.sqrt(1 + np.square(rows / np.float32(SOFT_LIMIT)))
