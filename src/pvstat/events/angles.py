"""Azimuths that survive the parity flip without rounding.

In floating point, φ + π rounds, so a flipped event would have slightly different Δφ and could
land in another bin. `np.pi` is a multiple of 2⁻⁴⁸, so once an azimuth is on that grid, too,
adding π and taking differences are both exact.
"""

from typing import TypeVar

import numpy as np

_Angle = TypeVar("_Angle", float, np.ndarray)

TURN = 2 * np.pi

# Doubles between 16 and 32 are 2⁻⁴⁸ apart, so adding and removing this rounds to the grid.
_GRID_ROUNDER = 24.0


def wrap(phi: np.ndarray) -> np.ndarray:
    """The same azimuth within [−π, π), on the exact grid. It moves by 2×10⁻¹⁵ at most."""
    return within_half_turn(on_grid(within_turn(phi)))


def opposite(phi: np.ndarray) -> np.ndarray:
    return within_half_turn(wrap(phi) + np.pi)


def delta_phi(phi: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """φ − reference within [−π, π). The parity flip leaves every bit of it unchanged."""
    return within_half_turn(wrap(phi) - wrap(reference))


def azimuth(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The azimuth of (x, y), such that (−x, −y) gives exactly `opposite` of it."""
    lower = (y < 0) | ((y == 0) & (x < 0))
    upper_half = on_grid(np.arctan2(np.abs(y), x * (1.0 - 2.0 * lower)))
    return within_half_turn(upper_half - np.pi * lower)


def within_turn(phi: np.ndarray) -> np.ndarray:
    phi = np.asarray(phi, dtype=np.float64)
    if phi.min(initial=0) >= -TURN and phi.max(initial=0) <= TURN:
        return phi
    with np.errstate(invalid="ignore"):
        return np.fmod(phi, TURN)


# These two take numbers as well as arrays, so that numba can compile them.


def on_grid(phi: _Angle) -> _Angle:
    """For an azimuth within one turn of zero."""
    return (phi + _GRID_ROUNDER) - _GRID_ROUNDER


def within_half_turn(phi: _Angle) -> _Angle:
    """For an azimuth within one turn of zero."""
    return phi - TURN * (phi >= np.pi) + TURN * (phi < -np.pi)
