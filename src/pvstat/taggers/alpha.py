"""α of Eq. 1 of arXiv:2205.09876, as a tagger that needs no training."""

from dataclasses import dataclass

import numpy as np

from pvstat.events.coordinates import alpha
from pvstat.events.record import Events
from pvstat.taggers.binning import Binning
from pvstat.taggers.frozen import RESCALING_SAMPLE, Frozen


@dataclass(frozen=True)
class Alpha:
    def __call__(self, events: Events) -> np.ndarray:
        return alpha(events)


def freeze_alpha(events: Events) -> Frozen:
    """α, with pairs and F from these dealt events. No sign is used, so all can still be tested."""
    binning = Binning.of_equal_counts(alpha(events.take(slice(RESCALING_SAMPLE))))
    return Frozen.after_training(Alpha(), binning, events)
