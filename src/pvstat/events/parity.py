"""The parity flip, p → −p."""

from dataclasses import replace
from typing import Any

import numpy as np

from pvstat.events.angles import opposite
from pvstat.events.record import Events


def flip(events: Events) -> Events:
    """The mirror image of each event. Labels, helicity included, and extras stay as they are."""
    changes: dict[str, Any] = {
        name: replace(particles, eta=-particles.eta, phi=opposite(particles.phi))
        for name, particles in events.collections.items()
    }
    if events.met_phi is not None:
        changes["met_phi"] = opposite(events.met_phi)
    if events.images is not None:
        changes["images"] = flip_images(events.images)
    return replace(events, **changes)


def flip_images(images: np.ndarray) -> np.ndarray:
    """η → −η and φ → φ + π, on images indexed by event, η and φ."""
    return np.roll(images[..., ::-1, :], images.shape[-1] // 2, axis=-1)
