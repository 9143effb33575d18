"""Small networks that keep learning as blocks arrive, and are weighted by how well they predict.

No events are held out. Each new block first tests the members, which sets their weights, and
only then trains them. So overfitted members fade away, as they would under early stopping.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pvstat.events.record import Events
from pvstat.taggers.corner import Corner, CornerScan
from pvstat.taggers.interface import in_slices, prior_of
from pvstat.taggers.quality import effective_scale, miss_probability, unit_weights
from pvstat.taggers.stacking import Stack
from pvstat.taggers.tensors import (
    Adam,
    Shapes,
    Tensor,
    initial_parameters,
    loss_gradient,
    one_thread,
    split_layers,
    torch,
)

_SLICE = 4096


class Architecture(Protocol):
    """A network without its parameters."""

    @property
    def shapes(self) -> Shapes: ...

    def features(self, events: Events) -> np.ndarray:
        """float32, with one row an event."""

    def forward(self, layers: list[tuple[Tensor, Tensor]], features: Tensor) -> Tensor:
        """f, as (members, events)."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A tagger: the weighted sum of networks of one architecture. It always runs on the CPU."""

    architecture: Architecture
    parameters: np.ndarray
    weights: np.ndarray
    corner: Corner | None = None
    """One more member, which comes last."""

    def __call__(self, events: Events) -> np.ndarray:
        return in_slices(self._evaluate, events, _SLICE)

    def _evaluate(self, events: Events) -> np.ndarray:
        features = torch.from_numpy(self.architecture.features(events))
        return (self.weights[:, None] * self.members(features)).sum(axis=0)

    def members(self, features: Tensor) -> np.ndarray:
        """Each member's f, as (members, events)."""
        parameters = torch.from_numpy(self.parameters).to(features.device)
        networks = predict(self.architecture, parameters, features)
        if self.corner is None:
            return networks
        return np.vstack([networks, self.corner(features.cpu().numpy())])


def predict(architecture: Architecture, parameters: Tensor, features: Tensor) -> np.ndarray:
    with one_thread(), torch.no_grad():
        layers = split_layers(parameters, architecture.shapes)
        parts = [architecture.forward(layers, part) for part in features.split(_SLICE // 4)]
        return torch.cat(parts, dim=1).cpu().numpy()


@dataclass(frozen=True)
class Schedule:
    rates: tuple[float, ...]
    """Each member's learning rate."""
    decays: tuple[float, ...]
    passes: float
    """Training examples drawn for each new event."""
    batch: int = 1024
    steps: int = 40
    recency: float = 1.0
    average: float = 1.0
    gain: float = 1.0
    last_gain: float = 0.0
    memory: float = 3.0
    doubt: float = 1.0


class EnsembleLearner:
    def __init__(
        self,
        design: Callable[[Events], tuple[Architecture, CornerScan | None]],
        schedule: Schedule,
        device: str,
    ) -> None:
        """`design` fits the input scaling to the first block."""
        self._design = design
        self._schedule = schedule
        self._device = device
        self._seen = 0

    def __call__(self, events: Events, rng: np.random.Generator) -> Ensemble:
        block = events.take(slice(self._seen, None))
        if not self._seen:
            self._start(block, rng)
        features = self._tensor(in_slices(self._architecture.features, block, _SLICE))
        if self._seen:
            predictions = self._latest.members(features)
            counts = block.weights * effective_scale(events.weights)
            self._stack.update(predictions, counts, prior_of(block), len(events) / self._seen)
        self._remember(features)
        with one_thread():
            self._train(events, len(block), rng)
            if self._scan:
                # Such weights leave no asymmetry where the efficiency explains it all.
                balanced = unit_weights(events.weights) * 2 * miss_probability(prior_of(events))
                table = self._features[: self._seen].cpu().numpy()
                self._scan.update(table, balanced.astype(np.float32))
        parameters = self._average.cpu().numpy().copy()
        corner = self._scan.corner if self._scan else None
        self._latest: Ensemble = Ensemble(
            self._architecture, parameters, self._stack.weights, corner
        )
        return self._latest

    def _start(self, block: Events, rng: np.random.Generator) -> None:
        self._architecture, self._scan = self._design(block)
        shapes, members = self._architecture.shapes, len(self._schedule.rates)
        gains = [self._schedule.gain] * (len(shapes) - 1) + [self._schedule.last_gain]
        self._average = self._tensor(initial_parameters(shapes, gains, members, rng))
        self._parameters = self._average.clone().requires_grad_()
        self._optimiser = Adam(self._parameters)
        self._stack = Stack(members + bool(self._scan), self._schedule.memory, self._schedule.doubt)

    def _remember(self, features: Tensor) -> None:
        total = self._seen + len(features)
        if not self._seen:
            self._features = features
        elif total > len(self._features):
            larger = features.new_empty((2 * total, *features.shape[1:]))
            larger[: self._seen] = self._features[: self._seen]
            self._features = larger
        self._features[self._seen : total] = features
        self._seen = total

    def _train(self, events: Events, new: int, rng: np.random.Generator) -> None:
        schedule, seen = self._schedule, self._seen
        examples = schedule.passes * new
        batch = int(np.clip(examples / schedule.steps, 128, schedule.batch))
        steps = max(round(examples / batch), 1)
        rows = _replay(seen, new, steps * batch, schedule.recency, rng).reshape(steps, batch)
        sizes = self._tensor(unit_weights(events.weights))
        prior = self._tensor(prior_of(events).astype(np.float32))
        rates = self._tensor(np.float32(schedule.rates))[:, None] * (batch / 1024) ** 0.5
        decays = self._tensor(np.float32(schedule.decays))[:, None] * (batch / seen) / rates
        smoothing = min(batch / (schedule.average * seen), 1)
        for chosen in self._tensor(rows):
            layers = split_layers(self._parameters, self._architecture.shapes)
            f = self._architecture.forward(layers, self._features.index_select(0, chosen))
            gradient = loss_gradient(f, sizes[chosen], prior[chosen], self._parameters)
            self._optimiser.step(gradient, rates, decays)
            self._average.lerp_(self._parameters.detach(), smoothing)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)


def _replay(
    seen: int, new: int, count: int, recency: float, rng: np.random.Generator
) -> np.ndarray:
    """Rows to train on: the newest, round and round, so that every event counts about equally."""
    span = max(int(seen * recency), new)
    return (
        seen
        - 1
        - rng.permutation(
            (np.arange(count) + 0) % span
            if count >= span
            else np.r_[
                np.arange(new), new + rng.choice(span - new, max(count - new, 0), replace=False)
            ][:count]
        )
    )
