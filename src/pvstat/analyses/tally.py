"""Scored events as sums, which add up over chunks and blocks."""

from dataclasses import dataclass, replace

import numpy as np

from pvstat.mirror.fold import fold_events
from pvstat.mirror.pairs import Pairs
from pvstat.taggers.frozen import Frozen
from pvstat.taggers.quality import Evidence

_UNIFORM_EDGES = np.r_[np.linspace(0, 1, 11)[:-1], np.nextafter(1, 2)]


@dataclass(frozen=True, eq=False)
class Tally:
    evidence: Evidence
    pairs: Pairs
    """What becomes the workspace."""
    uniform: Pairs
    """Of F(f), for plots."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.evidence + other.evidence, self.pairs + other.pairs, self.uniform + other.uniform
        )


def tally(frozen: Frozen, f: np.ndarray, weights: np.ndarray) -> Tally:
    """The sums for events to which a frozen tagger gave the values `f`."""
    binning = frozen.binning
    pairs = fold_events(f, weights, binning.edges, log_odds=False)
    if binning.predicted is not None:
        pairs = replace(pairs, predicted=pairs.totals * binning.predicted)
    evidence = Evidence.of(f, weights, frozen.weight_scale)
    return Tally(evidence, pairs, fold_uniform(frozen, f, weights))


def fold_uniform(frozen: Frozen, f: np.ndarray, weights: np.ndarray) -> Pairs:
    return fold_events(frozen.rescaling(f), weights, _UNIFORM_EDGES, log_odds=False)
