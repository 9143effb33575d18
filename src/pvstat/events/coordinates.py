"""Jets in the frame of the hardest one, and α (§4.1.1 and Eq. 1 of arXiv:2205.09876).

The functions here take selected events, whose jets are ordered.
"""

import numpy as np

from pvstat.events.angles import delta_phi
from pvstat.events.particles import Particles
from pvstat.events.record import Events


def polar_coordinates(events: Events, jets: int = 4) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """pT, η and φ of the hardest jets in the invariant frame: each (events, jets), zero-padded.

    Parity negates φ and leaves the others unchanged, to the last bit.
    """
    pt, eta, phi = (events.jets.padded(name, jets) for name in ("pt", "eta", "phi"))
    axis = _beam_direction(events.jets, eta[:, 0])[:, None]
    return pt, eta * axis, delta_phi(phi, phi[:, :1]) * (pt > 0) * axis


def invariant_coordinates(events: Events, jets: int = 4) -> np.ndarray:
    """x, y and z momenta of the hardest jets: (events, jets, 3), zero-padded.

    x points along the hardest jet's pT, z along the beam on that jet's side, and y = z × x.
    Parity negates y and leaves x and z unchanged, to the last bit.
    """
    pt, eta, phi = polar_coordinates(events, jets)
    # Working on magnitudes keeps the symmetry exact, whatever the maths library does.
    angle = np.abs(phi)
    x = pt * np.cos(angle)
    y = pt * np.sin(angle) * np.sign(phi) * (angle < np.pi)
    return np.stack([x, y, pt * np.sinh(eta)], axis=-1)


def alpha(events: Events) -> np.ndarray:
    """The angle of the third jet out of the plane of the first two; 0 where it is undefined."""
    first, second, third = invariant_coordinates(events, 3).transpose(1, 0, 2)
    normal = np.cross(first, second)
    volume = (normal * third).sum(axis=1)
    scale = np.linalg.norm(normal, axis=1) * np.linalg.norm(third, axis=1)
    sine = np.divide(np.abs(volume), scale, out=np.zeros_like(scale), where=scale > 0)
    return np.sign(volume) * np.arcsin(np.minimum(sine, 1))


def _beam_direction(jets: Particles, leading_eta: np.ndarray) -> np.ndarray:
    """The side of the hardest jet that has one, or 0 if the event is its own mirror image."""
    direction = np.sign(leading_eta)
    undecided = np.flatnonzero(direction == 0)
    if len(undecided):
        central = jets.take(undecided)
        direction[undecided] = np.sign(central.keep(central.eta != 0).padded("eta", 1)[:, 0])
    return direction
