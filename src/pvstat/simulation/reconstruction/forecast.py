"""Whether an event can still pass the selection, judged early in its shower.

Nearly all of Pythia's time goes on scales below a few GeV, which barely move a hard jet. Pile-up
and the calorimeter's noise move it more, so they are drawn now and applied later.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from math import cos, cosh
from typing import Any

import numpy as np

from pvstat._core.extras import require
from pvstat.events.images import MAX_ETA
from pvstat.events.selection import Selection
from pvstat.simulation.pythia import JET_RADIUS
from pvstat.simulation.reconstruction import calorimeter
from pvstat.simulation.reconstruction.calorimeter import Hits
from pvstat.simulation.reconstruction.jets import JET_AREA

SCALE = 4.0
"""The shower's pT, in GeV, at which the forecast is made."""
MARGINS = {JET_RADIUS: 12.0, 0.46: 10.0, 0.55: 1.0, 0.27: 12.0}
"""By radius, the GeV that a jet may yet gain. The other radii stand for jets that merge or part."""

_JETS, _MIN_PT, _MAX_ETA = 3, Selection().min_pt, Selection().max_eta + 0.07
_LEAST_PT = 165.0  # no noise lifts a softer jet into the selection
_JET_RESOLUTION = 0.7  # relative to one hadron's, as a jet holds photons and spreads over towers

_Jet = tuple[float, float, float]  # pT, η and φ; NumPy is slow on so few numbers


@dataclass(frozen=True)
class Forecast:
    """What was drawn in advance for one event."""

    may_pass: bool
    pile_up: np.ndarray | float
    """Deposits."""
    jets: np.ndarray
    """The pT, η and φ of the hard jets."""
    pulls: np.ndarray
    """For each hard jet, its noise in standard deviations."""

    @property
    def regions(self) -> np.ndarray:
        return _regions(self.jets)


def _regions(jets: np.ndarray) -> np.ndarray:
    """For each tower, the hard jet that it lies in, or −1."""
    return calorimeter.nearest_direction(jets[1], jets[2], JET_RADIUS)


class Forecaster:
    def __init__(self, pile_up: float, collisions: Hits | None, rng: np.random.Generator) -> None:
        self._pile_up, self._collisions, self._rng = pile_up, collisions, rng
        finder = require("pythia8mc").SlowJet
        # Anti-kT for all visible partons, by Pythia's own code, which prints no banner.
        settings = (_LEAST_PT, MAX_ETA + 0.4, 2, 2, None, False, True)
        self._finders = [finder(-1, radius, *settings) for radius in MARGINS]

    def __call__(self, event: Any) -> Forecast | None:
        """The forecast for Pythia's partons, or None if they are far from passing."""
        clusterings = self._clusterings(event)
        if not (first := next(clusterings, None)):
            return None
        jets = np.array(first[0]).T
        pulls = self._rng.standard_normal(len(first[0]))
        shifts = pulls * _JET_RESOLUTION * calorimeter.hadron_resolution(jets[0], jets[1])
        deposits: np.ndarray | float = 0.0
        if self._collisions is not None:
            deposits = self._collisions.overlay(self._pile_up, 1, self._rng).deposits()[0]
            towers = calorimeter.above_threshold(deposits.sum(0))
            shifts += np.bincount(1 + _regions(jets).ravel(), towers.ravel(), 1 + len(pulls))[1:]
            shifts -= JET_AREA * calorimeter.pile_up_density(towers)
        shifted = [*zip(first[0], shifts.tolist(), strict=True)]
        may_pass = any(
            sum(jet[0] + _nearest_shift(jet, shifted) + margin >= _MIN_PT for jet in own) >= _JETS
            for own, margin in chain([first], clusterings)
        )
        return Forecast(may_pass, deposits, jets, pulls)

    def _clusterings(self, event: Any) -> Iterator[tuple[list[_Jet], float]]:
        """The jets and the margin of each radius that gives enough jets."""
        for finder, margin in zip(self._finders, MARGINS.values(), strict=True):
            finder.analyze(event)
            if (count := finder.sizeJet()) >= _JETS:
                found = [(p.pT(), p.eta(), p.phi()) for p in map(finder.p, range(count))]
                if len(jets := [jet for jet in found if abs(jet[1]) < _MAX_ETA]) >= _JETS:
                    yield jets, margin


def _nearest_shift(jet: _Jet, shifted: list[tuple[_Jet, float]]) -> float:
    _, eta, phi = jet
    return min((cosh(eta - other[1]) - cos(phi - other[2]), shift) for other, shift in shifted)[1]
