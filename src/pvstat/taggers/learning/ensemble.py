"""Small networks that keep learning as blocks arrive, and are weighted by how well they predict.

No events are held out. Each new block first tests the members, which sets their weights, and
only then trains them. So overfitted members fade away, as they would under early stopping.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pvstat._core.torch_state import standard_torch_state, torch
from pvstat.events.record import Events
from pvstat.taggers.interface import prior_of
from pvstat.taggers.learning.networks import Ensemble, Member, NetworkGroup, OddNetwork
from pvstat.taggers.learning.stacking import Stacking
from pvstat.taggers.learning.tensors import (
    Adam,
    Tensor,
    initial_parameters,
    loss_gradient,
    split_layers,
)
from pvstat.taggers.quality import miss_probability, unit_weights
from pvstat.taggers.views.scaling import ScaledView, View

_WIDTH = 32
_LARGE_SAMPLE = 250_000
_SMALLEST_BATCH, _LARGEST_BATCH = 128, 2048
_STEPS = 40  # for each block, where those batch sizes allow it
_AVERAGED = 0.5  # passes over all events, over which a network's parameters are averaged
_PRUNE_EVERY = 4
_SLICE = 8000


class Fit(Protocol):
    """Fits members that are not networks, to the same features."""

    @property
    def members(self) -> tuple[Member, ...]: ...

    def update(self, table: Tensor, weights: np.ndarray) -> None:
        """`table` holds the scaled features of all events so far; `weights` have a size near 1."""


@dataclass(frozen=True)
class GroupSettings:
    """The view and the training of a group of networks."""

    view: View
    rates: tuple[float, ...]
    """Each member's learning rate, at a batch of 1024."""
    thresholds: tuple[float, ...]
    """For each member, the significance below which a feature's weights shrink to zero."""
    fits: tuple[Callable[[ScaledView], Fit], ...] = ()
    """Each makes a fit of further members, for the scaled view."""


class EnsembleLearner:
    """Trains groups of networks, and weights all their members by stacking."""

    def __init__(self, all_settings: Sequence[GroupSettings], device: str) -> None:
        self._all_settings, self._device = all_settings, device
        self._trainers: list[_GroupTrainer] = []
        self._stacking: Stacking | None = None

    def __call__(self, events: Events, rng: np.random.Generator) -> Ensemble:
        with standard_torch_state():
            self._trainers = self._trainers or [
                _GroupTrainer(group, events, self._device, rng) for group in self._all_settings
            ]
            predictions = np.vstack([trainer.add_block(events) for trainer in self._trainers])
            self._stacking = self._stacking or Stacking(len(predictions))
            self._stacking.update(predictions, events)
            groups = tuple(trainer.train(events, rng) for trainer in self._trainers)
        return Ensemble(groups, self._stacking.weights)


class _GroupTrainer:
    """Trains one group of networks, and keeps the features of every event so far."""

    def __init__(
        self, settings: GroupSettings, first: Events, device: str, rng: np.random.Generator
    ) -> None:
        self._settings, self._device = settings, device
        view = ScaledView.fit(settings.view, first)
        self._network = OddNetwork(view, _WIDTH)
        # With its last layer at zero, a network starts from parity symmetry.
        initial = initial_parameters(self._network.shapes, (1, 1, 0), len(settings.rates), rng)
        self._average = self._tensor(initial.copy())
        self._parameters = self._tensor(initial).requires_grad_()
        self._optimiser = Adam(self._parameters)
        self._fits = [make(view) for make in settings.fits]
        self._features = self._tensor(view(first.take(slice(0)))).half()
        self._stored = self._trained = 0

    def add_block(self, events: Events) -> np.ndarray:
        """Store the features of the new events, and return each member's f of them."""
        if len(events) > len(self._features):
            larger = self._features.new_empty((2 * len(events), *self._features.shape[1:]))
            larger[: self._stored] = self._features[: self._stored]
            self._features = larger
        group, predictions = self._group(), []
        for start in range(self._stored, len(events), _SLICE):
            features = self._network.features(events.take(slice(start, start + _SLICE)))
            self._features[start : start + len(features)] = self._tensor(features)
            predictions.append(group(features))
        self._stored = len(events)
        return np.hstack(predictions)

    def train(self, events: Events, rng: np.random.Generator) -> NetworkGroup:
        weights, prior = unit_weights(events.weights), prior_of(events).astype(np.float32)
        if self._settings.rates:
            self._descend(self._tensor(weights), self._tensor(prior), rng)
        # These weights cancel the asymmetry that a known efficiency causes.
        balanced = 2 * weights * miss_probability(prior)
        for fit in self._fits:
            fit.update(self._features[: len(events)], balanced)
        self._trained = len(events)
        return self._group()

    def _descend(self, weights: Tensor, prior: Tensor, rng: np.random.Generator) -> None:
        settings, old, total = self._settings, self._trained, len(weights)
        # Where blocks are large, two passes make enough steps.
        examples = (3 if total < _LARGE_SAMPLE else 2) * (total - old)
        batch = int(np.clip(examples / _STEPS, _SMALLEST_BATCH, _LARGEST_BATCH))
        steps = max(round(examples / batch), 1)
        # Train on every new event, and replay as many of the old ones as the steps allow.
        rows = np.resize(np.r_[np.arange(old, total), rng.permutation(old)], steps * batch)
        rates, thresholds = self._tensor(
            np.array([settings.rates, settings.thresholds], np.float32)
        )
        rates = rates[:, None] * (batch / 1024 * min(6 / self._features.shape[1], 1)) ** 0.5
        # Adam's steps are in units of one batch's noise, and the whole sample's is smaller by
        # √(batch/total). So a threshold is in standard errors of the whole sample.
        shrinkages = rates * thresholds[:, None] * (batch / total) ** 0.5
        smoothing = min(batch / (_AVERAGED * total), 1)
        for step, chosen in enumerate(self._tensor(rng.permutation(rows).reshape(steps, batch))):
            layers = split_layers(self._parameters, self._network.shapes)
            f = self._network.forward(layers, self._features.index_select(0, chosen).float())
            gradient = loss_gradient(f, weights[chosen], prior[chosen], self._parameters)
            self._optimiser.step(gradient, rates)
            if any(settings.thresholds) and step % _PRUNE_EVERY == 0:
                self._network.prune(self._parameters.detach(), _PRUNE_EVERY * shrinkages)
            self._average.lerp_(self._parameters.detach(), smoothing)

    def _group(self) -> NetworkGroup:
        others = tuple(member for fit in self._fits for member in fit.members)
        return NetworkGroup(self._network, self._average.cpu().numpy().copy(), others)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)
