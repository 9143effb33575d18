"""The tuned BDT: shallow trees on the NN's views of the jets, with more grown as blocks arrive.

Trees approximate a smooth odd function badly. So each grove of them only says how much of one odd
feature to take: g(x) = ½ Σ (that feature) × trees(the even features), and f = g(x) − g(Px).
"""

from dataclasses import dataclass

import numpy as np

from pvstat.events.record import Events
from pvstat.taggers import boosting
from pvstat.taggers.features import JetPairs, OrderedJets
from pvstat.taggers.inputs import Inputs
from pvstat.taggers.interface import in_slices, prior_of
from pvstat.taggers.quality import miss_probability, unit_weights
from pvstat.taggers.stacking import Stack
from pvstat.taggers.views import ScaledView

_SLICE = 2**15
_SAMPLE = 4096
_GROVES = 4  # for each block
_TREES = 3
_BINS = 32
_SETTINGS = {"eta": 0.06, "max_depth": 3, "reg_lambda": 300, "colsample_bynode": 0.4}


@dataclass(frozen=True, eq=False)
class Grove:
    view: int
    feature: int
    """Which of that view's odd features."""
    model: np.ndarray


@dataclass(frozen=True, eq=False)
class Trees:
    views: tuple[ScaledView, ...]
    groves: tuple[Grove, ...]
    weight: float

    def __call__(self, events: Events) -> np.ndarray:
        def evaluate(part: Events) -> np.ndarray:
            return _predict(self.groves, [_Table.of(view, part) for view in self.views])

        return self.weight * in_slices(evaluate, events, _SLICE)


@dataclass(frozen=True, eq=False)
class _Table:
    """A view's features, each as (positions, events, features)."""

    even: np.ndarray
    odd: np.ndarray

    @classmethod
    def of(cls, view: ScaledView, events: Events) -> "_Table":
        parts = np.split(view(events).swapaxes(0, 1), [view.even], axis=2)
        return cls(*map(np.ascontiguousarray, parts))

    def __add__(self, other: "_Table") -> "_Table":
        return _Table(np.hstack([self.even, other.even]), np.hstack([self.odd, other.odd]))

    def promise(self, slopes: np.ndarray) -> np.ndarray:
        """For each odd feature, the χ² beyond chance of an h that is linear in the even ones."""
        sample = self.even[:, :_SAMPLE].reshape(-1, self.even.shape[2])
        sample = np.c_[sample, np.ones(len(sample))]
        metric = sample.T @ sample / len(sample) + 0.01 * np.eye(sample.shape[1])
        sums, squares = np.zeros((self.odd.shape[2], len(metric))), np.ones(self.odd.shape[2])
        for even, odd in zip(self.even, self.odd, strict=True):
            terms = odd.T * slopes
            sums += np.c_[terms @ even, terms @ np.ones_like(slopes)]
            squares += np.einsum("ij,ij->i", terms, terms)
        return (sums * np.linalg.solve(metric, sums.T).T).sum(axis=1) / squares - len(metric)


class TreeLearner:
    def __init__(self, inputs: Inputs, jets: int, device: str) -> None:
        self._unscaled = (JetPairs(inputs, jets), OrderedJets(inputs, jets))
        self._device = device
        self._views: tuple[ScaledView, ...] = ()
        self._tables: list[_Table] = []
        self._groves: tuple[Grove, ...] = ()
        self._f = np.zeros(0, dtype=np.float32)
        self._stack = Stack(1)

    def __call__(self, events: Events, rng: np.random.Generator) -> Trees:
        self._take_in(events)
        weights, prior = unit_weights(events.weights), prior_of(events).astype(np.float32)
        matrices: dict[int, boosting.Matrix] = {}
        for _ in range(_GROVES):
            slopes = weights * miss_probability(self._f + prior)
            promises = [table.promise(slopes) for table in self._tables]
            view = int(np.argmax([each.max() for each in promises]))
            feature, table = int(promises[view].argmax()), self._tables[view]
            if view not in matrices:
                matrices[view] = boosting.bin_rows(table.even, _BINS, _SAMPLE)
            factors = table.odd[..., feature].copy()
            loss = boosting.objective(factors, weights, prior, self._f)
            settings = {**_SETTINGS, "max_bin": _BINS, "seed": int(rng.integers(2**31))}
            booster, outputs = boosting.grow(matrices[view], loss, _TREES, self._device, settings)
            self._f += boosting.combine(outputs, factors)
            self._groves += (Grove(view, feature, boosting.pack(booster)),)
        return Trees(self._views, self._groves, float(self._stack.weights[0]))

    def _take_in(self, events: Events) -> None:
        """Test the trees on the new events, and store their features."""
        self._views = self._views or tuple(ScaledView.fit(v, events) for v in self._unscaled)
        block = events.take(slice(len(self._f), None))
        tables = [_Table.of(view, block) for view in self._views]
        f = _predict(self._groves, tables)
        self._stack.update(f[None], events)
        self._f = np.r_[self._f, f].astype(np.float32)
        if self._tables:
            tables = [old + new for old, new in zip(self._tables, tables, strict=True)]
        self._tables = tables


def _predict(groves: tuple[Grove, ...], tables: list[_Table]) -> np.ndarray:
    f = np.zeros(tables[0].even.shape[1])
    for grove in groves:
        table = tables[grove.view]
        f += boosting.evaluate(
            boosting.unpack(grove.model), table.even, table.odd[..., grove.feature]
        )
    return f
