"""Standardise the features of a view."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pvstat.events.record import Events
from pvstat.taggers.interface import in_slices
from pvstat.taggers.storage.encoding import storable

View = Callable[[Events], tuple[np.ndarray, np.ndarray]]
"""The even and the odd features: float32, each (features, positions, events)."""

SOFT_LIMIT = 4.0

_SLICE = 4000  # with a power of two, transposing is five times slower, from conflicts in the cache
_SCALING_SAMPLE = 4096


@storable("scaled_view", "view", "centres", "widths", "even")
@dataclass(frozen=True, eq=False)
class ScaledView:
    """Standardises each feature and bounds it, since taggers overfit heavy tails."""

    view: View
    centres: np.ndarray
    widths: np.ndarray
    even: int
    """How many of the features are even. They come first."""

    @classmethod
    def fit(cls, view: View, events: Events) -> "ScaledView":
        even, odd = view(events.take(slice(_SCALING_SAMPLE)))
        rows = np.concatenate([even, odd], dtype=np.float64).reshape(len(even) + len(odd), -1)
        centres = rows.mean(axis=1) * (np.arange(len(rows)) < len(even))
        # Zero mostly stands for an absent jet. Counting it would blow up the features of rare ones.
        filled = rows != 0
        squares = ((rows - centres[:, None]) ** 2 * filled).sum(axis=1)
        widths = np.sqrt(squares / np.maximum(filled.sum(axis=1), 1))
        widths[widths <= 1e-6 * np.abs(centres)] = 1
        return cls(view, centres.astype(np.float32), widths.astype(np.float32), len(even))

    @property
    def odd(self) -> int:
        return len(self.widths) - self.even

    @property
    def zeros(self) -> np.ndarray:
        """What 0 becomes, in each even feature."""
        return _bounded(-self.centres / self.widths)[: self.even]

    def __call__(self, events: Events) -> np.ndarray:
        """The scaled features in float32, as (events, positions, features)."""
        return in_slices(self._table, events, _SLICE)

    def _table(self, events: Events) -> np.ndarray:
        table = np.concatenate(self.view(events))
        table -= self.centres[:, None, None]
        table /= self.widths[:, None, None]
        return _bounded(table).T.copy()


def _bounded(table: np.ndarray) -> np.ndarray:
    """Squash the values smoothly to within ±`SOFT_LIMIT`, in place."""
    table.clip(-1e6, 1e6, out=table)
    table /= np.sqrt(1 + np.square(table / np.float32(SOFT_LIMIT)))
    return table
