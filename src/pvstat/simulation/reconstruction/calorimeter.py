"""An ATLAS-like calorimeter for |η| < 3.2, with pile-up.

Every step treats ±η alike and ±φ alike. Deposits are E_T with shape (events, 2, rows, columns):
the electromagnetic and hadronic layers, by rising η and then φ from −π.
"""

from dataclasses import dataclass

import numpy as np

from pvstat.events.images import MAX_ETA
from pvstat.events.particles import Particles, offsets_from

TOWERS = 64  # along each axis, so 0.1 × 0.098
_CELLS = 2 * TOWERS**2
_ETA_STEP, _PHI_STEP = 2 * MAX_ETA / TOWERS, 2 * np.pi / TOWERS
_ROW_ETA = ((np.arange(TOWERS) - (TOWERS - 1) / 2) * _ETA_STEP)[:, None]
_THRESHOLD = 0.5  # GeV of E_T
_COLUMN_PHI = (np.arange(TOWERS) + 0.5) * _PHI_STEP - np.pi
_PATCH = 8  # towers along each side of the patches that measure the pile-up density

_INVISIBLE = (12, 13, 14, 16)
_ELECTROMAGNETIC = (11, 22)

# σ/E = stochastic/√E ⊕ constant, by layer and row. These are the figures of Delphes' ATLAS card.
_BARREL = np.abs(_ROW_ETA) < 1.7
_STOCHASTIC = np.array([np.full_like(_ROW_ETA, 0.101), np.where(_BARREL, 0.5205, 0.706)])
_CONSTANT = np.array([np.full_like(_ROW_ETA, 0.0017), np.where(_BARREL, 0.0302, 0.05)])


@dataclass(frozen=True)
class Hits:
    """Where each visible particle lands. Event i owns the entries `offsets[i]:offsets[i + 1]`."""

    offsets: np.ndarray
    layer: np.ndarray
    row: np.ndarray
    column: np.ndarray
    et: np.ndarray

    @classmethod
    def of(cls, particles: Particles) -> "Hits":
        """From stable particles, with their PDG codes in the column `flavour`."""
        codes = np.abs(particles.columns["flavour"])
        seen = particles.keep(~np.isin(codes, _INVISIBLE) & (np.abs(particles.eta) < MAX_ETA))
        return cls(
            seen.offsets,
            (~np.isin(np.abs(seen.columns["flavour"]), _ELECTROMAGNETIC)).astype(np.int8),
            (np.floor(seen.eta / _ETA_STEP) + TOWERS // 2).clip(0, TOWERS - 1).astype(np.int8),
            ((np.floor(seen.phi / _PHI_STEP) + TOWERS // 2) % TOWERS).astype(np.int8),
            np.hypot(seen.pt, seen.mass / np.cosh(seen.eta)).astype(np.float32),
        )

    def deposits(self) -> np.ndarray:
        events = len(self.offsets) - 1
        owner = np.repeat(np.arange(events), np.diff(self.offsets))
        cells = ((2 * owner + self.layer) * TOWERS + self.row) * TOWERS + self.column
        return np.bincount(cells, self.et, events * _CELLS).reshape(events, 2, TOWERS, TOWERS)

    def overlay(self, mean: float, events: int, rng: np.random.Generator) -> "Hits":
        """Pile-up for so many events, drawn from these collisions.

        Each use of a collision is rotated, and reflected in η and in φ at random. However often
        it recurs, it is then as likely as its mirror image, so a tagger learns no parity from it.
        """
        uses = offsets_from(rng.poisson(mean, events))
        chosen = rng.integers(len(self.offsets) - 1, size=uses[-1])
        sizes = np.diff(self.offsets)[chosen]
        offsets = offsets_from(sizes)
        index = np.repeat(self.offsets[chosen] - offsets[:-1], sizes) + np.arange(offsets[-1])
        # As TOWERS is a power of two, inverting an index's bits reverses its axis.
        mirrors = (TOWERS - 1) * rng.integers(2, size=(2, len(chosen)), dtype=np.int8)
        rotations = rng.integers(TOWERS, size=len(chosen), dtype=np.int8)
        row = self.row[index] ^ np.repeat(mirrors[0], sizes)
        column = (self.column[index] ^ np.repeat(mirrors[1], sizes)) + np.repeat(rotations, sizes)
        return Hits(offsets[uses], self.layer[index], row, column & (TOWERS - 1), self.et[index])


def _variance(deposits: np.ndarray) -> np.ndarray:
    """The variance of each tower's measured E_T."""
    return (deposits * (_STOCHASTIC**2 / np.cosh(_ROW_ETA) + _CONSTANT**2 * deposits)).sum(-3)


def hadron_resolution(pt: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """The standard deviation of the E_T that is measured for one hadron."""
    row = ((eta + MAX_ETA) / _ETA_STEP).astype(int).clip(0, TOWERS - 1)
    return np.hypot(_STOCHASTIC[1, row, 0] * np.sqrt(pt / np.cosh(eta)), _CONSTANT[1, row, 0] * pt)


def measure(
    deposits: np.ndarray,
    rng: np.random.Generator,
    regions: np.ndarray | None = None,
    pulls: np.ndarray | None = None,
) -> np.ndarray:
    """Each tower's measured E_T, or 0 below threshold: (events, rows, columns).

    `regions` may give each tower an index into `pulls`, or −1. The noise that is summed over a
    region is then that many standard deviations. If the pulls are themselves unit normals, every
    tower still has its own independent noise: only the order of the drawing differs.
    """
    total = deposits.sum(1)
    hit = total > 0
    true, variance = total[hit], _variance(deposits)[hit]
    noise = rng.standard_normal(len(true))
    if regions is not None and pulls is not None:
        inside = np.flatnonzero(regions[hit] >= 0)
        region = regions[hit][inside]
        unit = np.sqrt(variance[inside] / np.bincount(region, variance[inside])[region])
        noise[inside] += unit * (pulls[region] - np.bincount(region, unit * noise[inside])[region])
    # A log-normal with the right mean and variance never goes negative.
    spread = np.log1p(variance / true**2)
    total[hit] = true * np.exp(np.sqrt(spread) * noise - spread / 2)
    return above_threshold(total)


def above_threshold(towers: np.ndarray) -> np.ndarray:
    return towers * (towers > _THRESHOLD)


def nearest_direction(eta: np.ndarray, phi: np.ndarray, radius: float) -> np.ndarray:
    """For each tower, the nearest of these directions within ΔR < `radius` of its centre, or −1."""
    along = (eta[:, None, None] - _ROW_ETA) ** 2
    around = (np.pi - np.abs(np.pi - np.abs(phi[:, None] - _COLUMN_PHI))) ** 2
    nearest, least = np.full((TOWERS, TOWERS), -1), np.full((TOWERS, TOWERS), radius**2)
    for number in range(len(eta)):
        distances = along[number] + around[number]
        closer = distances < least
        nearest[closer], least[closer] = number, distances[closer]
    return nearest


def list_towers(measured: np.ndarray, rng: np.random.Generator) -> Particles:
    """The towers above threshold, each at a random place within its cell.

    At the cells' centres many distances would tie, and FastJet would break those ties by the
    order of its input, which has a handedness.
    """
    event, row, column = np.nonzero(measured)
    eta = (row + rng.random(len(row))) * _ETA_STEP - MAX_ETA
    phi = (column + rng.random(len(row))) * _PHI_STEP - np.pi
    offsets = offsets_from(np.bincount(event, minlength=len(measured)))
    return Particles(offsets, measured[event, row, column], eta, phi, np.zeros(len(row)))


def pile_up_density(measured: np.ndarray) -> np.ndarray:
    """Each event's median E_T per unit area, which jets barely change."""
    side = TOWERS // _PATCH
    patches = measured.reshape(-1, side, _PATCH, side, _PATCH).sum((2, 4))
    return np.median(patches, axis=(1, 2)) / (_PATCH**2 * _ETA_STEP * _PHI_STEP)
