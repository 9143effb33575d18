"""The tuned BDT: shallow trees on the NN's features, with more grown as each block arrives."""

from dataclasses import dataclass

import numpy as np

from pvstat.events.record import Events
from pvstat.taggers import boosting
from pvstat.taggers.features import jet_features
from pvstat.taggers.inputs import Inputs
from pvstat.taggers.interface import in_slices, prior_of
from pvstat.taggers.quality import effective_scale
from pvstat.taggers.stacking import Stack

_SLICE = 2**14
TUNE = {
    "trees": 30,
    "eta": 0.1,
    "max_depth": 5,
    "max_bin": 32,
    "colsample_bytree": 0.5,
    "reg_lambda": 3000,
    "min_child_weight": 50,
    "keep": 1.0,
}


@dataclass(frozen=True, eq=False)
class Trees:
    inputs: Inputs
    jets: int
    models: tuple[np.ndarray, ...]
    """The trees that each block added."""
    weights: np.ndarray

    def __call__(self, events: Events) -> np.ndarray:
        boosters = [boosting.unpack(model) for model in self.models]

        def evaluate(part: Events) -> np.ndarray:
            rows = _rows(part, self.inputs, self.jets)
            return sum(
                w * boosting.evaluate(b, rows) for w, b in zip(self.weights, boosters, strict=False)
            )

        return in_slices(evaluate, events, _SLICE)


class TreeLearner:
    def __init__(self, inputs: Inputs, jets: int, device: str) -> None:
        self._inputs, self._jets, self._device = inputs, jets, device
        self._boosters: list[boosting.Booster] = []
        self._f = np.zeros(0, dtype=np.float32)
        self._stack = Stack(1)

    def __call__(self, events: Events, rng: np.random.Generator) -> Trees:
        seen = len(self._f)
        rows = _rows(events, self._inputs, self._jets)
        new = np.concatenate([half[seen:] for half in np.split(rows, 2)])
        f = sum((boosting.evaluate(b, new) for b in self._boosters), np.zeros(len(events) - seen))
        if seen:
            counts = events.weights[seen:] * effective_scale(events.weights)
            self._stack.update(f[None], counts, prior_of(events)[seen:], len(events) / seen)
        self._f = np.r_[self._f, f].astype(np.float32)
        tune = dict(TUNE)
        trees, keep = tune.pop("trees"), tune.pop("keep")
        self._f *= keep
        self._w = np.r_[getattr(self, "_w", np.zeros(0)) * keep, 1]
        matrix = boosting.xgboost.QuantileDMatrix(rows, max_bin=tune["max_bin"], nthread=1)
        booster = boosting.xgboost.train(
            {**boosting.SETTINGS, **tune, "device": self._device, "seed": int(rng.integers(2**31))},
            matrix,
            trees,
            obj=boosting.objective(events.weights, prior_of(events), self._f),
        )
        booster.set_param("device", "cpu")
        self._f += boosting.evaluate(booster, rows)
        self._boosters.append(booster)
        return Trees(
            self._inputs,
            self._jets,
            tuple(map(boosting.pack, self._boosters)),
            self._w * self._stack.weights[0],
        )


def _rows(events: Events, inputs: Inputs, jets: int) -> np.ndarray:
    even, odd = jet_features(events, inputs, jets)
    signs = np.float32([1] * len(even) + [-1] * len(odd))
    return boosting.with_mirror_images(np.concatenate([even, odd]).T.copy(), signs)
