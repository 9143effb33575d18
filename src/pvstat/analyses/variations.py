"""Carrying detector effects through the selection and the frozen taggers."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from pvstat.analyses.reading import Reading
from pvstat.errors import InputError
from pvstat.events.parity import flip
from pvstat.events.record import Events
from pvstat.mirror.fold import bin_numbers
from pvstat.mirror.response import Response
from pvstat.taggers.frozen import Frozen


@dataclass(frozen=True, eq=False)
class Blocks:
    """Which tagger tests the events at each position."""

    starts: np.ndarray
    taggers: Sequence[Frozen]

    @property
    def pairs(self) -> int:
        return len(self.taggers[-1].binning.edges) - 1


def respond(
    batch: Events, shares: np.ndarray, dealt: np.ndarray, blocks: Blocks, reading: Reading
) -> list[Response]:
    """Each effect's response, from unselected events that count by `shares`.

    An event and its mirror image are both varied, with half the weight each, so a response does
    not depend on which of the two was seen. Both meet the tagger of the event's own block.
    """
    rows = np.flatnonzero((shares > 0) & (dealt >= blocks.starts[0]))
    rows = rows[np.argsort(dealt[rows], kind="stable")]
    cuts, shares = np.searchsorted(dealt[rows], blocks.starts), shares[rows]

    def place(events: Events) -> tuple[np.ndarray, np.ndarray]:
        """Each event's bin and |f|."""
        chosen, _ = reading.select(events)
        bins, sizes = np.full(len(events), -1), np.zeros(len(events))
        spans = pairwise([*np.searchsorted(chosen.rows, cuts), len(chosen.rows)])
        for frozen, (start, stop) in zip(blocks.taggers, spans, strict=True):
            if stop > start:
                f = frozen(chosen.events.take(slice(start, stop)))
                bins[chosen.rows[start:stop]] = bin_numbers(f, frozen.binning.edges)
                sizes[chosen.rows[start:stop]] = np.abs(f)
        return bins, sizes

    real = batch.take(rows)
    seen, size = place(real)
    mirrored = np.where(seen < 0, -1, (seen + blocks.pairs) % (2 * blocks.pairs))
    hands = [(real, seen), (flip(real), mirrored)]
    responses = []
    for effect in reading.detector.effects:
        if effect.type == "efficiency" and not batch.has_jets:
            raise InputError(f"systematic {effect.name!r} is for jets, but the events have none")
        used = hands if effect.symmetrise else hands[:1]
        bins = np.empty((len(effect.slope), len(used), len(rows)), dtype=np.int64)
        sizes, weights = np.empty((2, *bins.shape))
        for state, shift in enumerate(effect.slope):
            for hand, (events, nominal) in enumerate(used):
                varied = effect(events, shift) if shift else events
                same = _only_reweighted(events, varied)
                bins[state, hand], sizes[state, hand] = (nominal, size) if same else place(varied)
                weights[state, hand] = varied.weights * shares / len(used)
        if not np.isfinite(weights[bins >= 0]).all():
            raise InputError(f"systematic {effect.name!r}: some weights are not finite; mend them")
        responses.append(Response.of(bins, sizes, weights, blocks.pairs))
    return responses


def _only_reweighted(events: Events, varied: Events) -> bool:
    names = (item.name for item in fields(Events) if item.name != "weights")
    return all(getattr(varied, name) is getattr(events, name) for name in names)
