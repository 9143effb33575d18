"""Azimuths that survive the parity flip without rounding.

In floating point, φ + π rounds, so a flipped event would have slightly different Δφ and could
land in another bin. `np.pi` is a multiple of 2⁻⁴⁸, so once an azimuth is on that grid, too,
adding π and taking differences are both exact.
"""

import numpy as np

# Doubles between 16 and 32 are 2⁻⁴⁸ apart, so adding and removing this rounds to the grid.
_GRID_ROUNDER = 24.0


def wrap(phi: np.ndarray) -> np.ndarray:
    """The same azimuth within [−π, π), on the exact grid. It moves by 2×10⁻¹⁵ at most."""
    phi = np.asarray(phi, dtype=np.float64)
    with np.errstate(invalid="ignore"):
        if not (phi.size and phi.min() >= -2 * np.pi and phi.max() <= 2 * np.pi):
            phi = np.fmod(phi, 2 * np.pi)
    return _within_one_turn((phi + _GRID_ROUNDER) - _GRID_ROUNDER)


def opposite(phi: np.ndarray) -> np.ndarray:
    return _within_one_turn(wrap(phi) + np.pi)


def delta_phi(phi: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """φ − reference within [−π, π). The parity flip leaves every bit of it unchanged."""
    return _within_one_turn(wrap(phi) - wrap(reference))


def azimuth(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The azimuth of (x, y), such that (−x, −y) gives exactly `opposite` of it."""
    lower = (y < 0) | ((y == 0) & (x < 0))
    upper_half = wrap(np.arctan2(np.abs(y), x * (1.0 - 2.0 * lower)))
    return _within_one_turn(upper_half - np.pi * lower)


def _within_one_turn(phi: np.ndarray) -> np.ndarray:
    turns = (phi >= np.pi).astype(np.int8) - (phi < -np.pi).astype(np.int8)
    return phi - 2 * np.pi * turns
