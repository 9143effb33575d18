"""The events that are dealt first, as many as a memory budget has room for.

Which those are depends on their keys alone: not on their signs, their order or their files.
"""

import math
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from pvstat.analyses.ledger import LAST, Rulings, keys_of, rows_of
from pvstat.errors import InputError
from pvstat.events.record import Events
from pvstat.taggers.identity import Keys, deal, positions

DEFAULT_MEMORY = 1.0
"""In GB."""

# Peak bytes an event that training needs, by tagger and preset (benchmarks/search_scale.py).
_LEARNING_BYTES = {"nn": 500, "bdt": 1500, "cnn": 12_000, "own": 500}
# The events exist as chunks, joined and dealt; and have keys, positions and scores.
_COPIES, _BOOKKEEPING_BYTES = 2, 120
_SLACK = 1.3


@dataclass(frozen=True)
class Budget:
    bytes: float = math.inf
    learning: int = 0
    """What the learner needs for each event."""

    @classmethod
    def of(cls, memory: float, tagger: str | None = None) -> "Budget":
        if not isinstance(memory, Real) or not memory > 0:
            raise InputError(f"--memory is {memory!r}; give a positive number of GB")
        return cls(memory * 1e9, _LEARNING_BYTES.get(tagger or "", 0))


@dataclass(frozen=True, eq=False)
class Held:
    """Selected events of one chunk, with their claims."""

    chunk: int
    events: Events
    claims: np.ndarray

    def keep(self, mask: np.ndarray) -> "Held":
        if mask.all():
            return self
        return Held(self.chunk, self.events.take(mask), self.claims.compress(mask))

    def before(self, bound: int, seed: int) -> "Held":
        return self.keep(positions(keys_of(self.claims), seed) < bound)


class Reservoir:
    def __init__(self, budget: Budget, seed: int) -> None:
        self._budget, self._seed = budget, seed
        self._parts: list[Held] = []
        self._bytes, self._next_trim = 0.0, budget.bytes
        self.bound = LAST
        """Events are held if their position is below this. It only ever falls."""

    def __len__(self) -> int:
        return sum(len(part.events) for part in self._parts)

    def add(self, part: Held) -> None:
        part = part.before(self.bound, self._seed)
        if len(part.events):
            self._parts.append(part)
            self._bytes += float(self._costs(_stored_bytes(part.events)).sum())
        if self._bytes > self._next_trim:
            self.trim()

    def trim(self) -> None:
        """Lower the bound to where the budget runs out."""
        if self._bytes <= self._budget.bytes:
            return
        dealt = np.concatenate([_position_and_hand(part, self._seed) for part in self._parts])
        order = np.argsort(dealt)
        dealt = dealt[order]
        stored = np.concatenate([_stored_bytes(part.events) for part in self._parts])[order]
        costs = self._costs(stored)
        # Copies must wait here until all are known. Within reason they take no room from others.
        needed = np.maximum(
            np.cumsum(costs * np.r_[True, dealt[1:] != dealt[:-1]]), stored.cumsum()
        )
        if (fitting := int(np.searchsorted(needed, self._budget.bytes, "right"))) < len(dealt):
            self.bound = int(dealt[fitting]) & ~1
            for number, part in enumerate(self._parts):
                self._parts[number] = part.before(self.bound, self._seed)
            self._parts = [part for part in self._parts if len(part.events)]
        self._bytes = float(costs[:fitting].sum())
        self._next_trim = _SLACK * max(self._bytes, self._budget.bytes)

    def empty_out(self, rulings: Rulings) -> tuple[Events, Keys]:
        """The events that stand, dealt."""
        for number, part in enumerate(self._parts):
            ruled = rulings.of_chunk(part.chunk)
            ruled = ruled.take(np.argsort(ruled["place"]))
            weights = ruled["weight"][rows_of(ruled).searchsorted(rows_of(part.claims))]
            weighed = replace(part, events=replace(part.events, weights=weights))
            self._parts[number] = weighed.keep(~np.isnan(weights))
        keys = Keys.concatenate([keys_of(part.claims) for part in self._parts])
        events = Events.concatenate(part.events for part in self._parts)
        self._parts = []
        return deal(events, keys, self._seed)

    def _costs(self, stored: np.ndarray) -> np.ndarray:
        return _COPIES * stored + _BOOKKEEPING_BYTES + self._budget.learning


def _position_and_hand(part: Held, seed: int) -> np.ndarray:
    """Equal for copies, and neighbours for mirror images."""
    keys = keys_of(part.claims)
    return positions(keys, seed) & ~np.uint64(1) | keys.hand >> np.uint64(63)


def _stored_bytes(events: Events) -> np.ndarray:
    """For each event, whichever others it is stored with."""
    stored = np.full(len(events), 64 + 8 * len(events.extras))
    if events.images is not None:
        stored += events.images[:1].nbytes
    for particles in events.collections.values():
        stored += 8 + particles.counts * 8 * (4 + len(particles.columns))
    return stored
