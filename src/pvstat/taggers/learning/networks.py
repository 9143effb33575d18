"""Trained networks as taggers. Wherever they were trained, they are evaluated on the CPU."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pvstat._core.torch_state import standard_torch_state
from pvstat.events.record import Events
from pvstat.taggers.interface import in_slices
from pvstat.taggers.learning.tensors import Shapes, Tensor, dense, split_layers, torch
from pvstat.taggers.storage.encoding import storable
from pvstat.taggers.views.scaling import ScaledView

_SLICE = 8000
_BATCH = 1024

Member = Callable[[np.ndarray], np.ndarray]
"""f of each event, from the scaled features of a view."""


class Architecture(Protocol):
    """A network without its parameters."""

    @property
    def shapes(self) -> Shapes: ...

    def features(self, events: Events) -> np.ndarray:
        """The inputs in float32, indexed first by event."""

    def forward(self, layers: list[tuple[Tensor, Tensor]], features: Tensor) -> Tensor:
        """f, as (members, events)."""


@storable("odd_network", "view", "width")
@dataclass(frozen=True, eq=False)
class OddNetwork:
    """The default architecture: a perceptron gives h for each odd feature of a view."""

    view: ScaledView
    width: int

    @property
    def shapes(self) -> Shapes:
        return [(self.width, self.view.even), (self.width, self.width), (self.view.odd, self.width)]

    def features(self, events: Events) -> np.ndarray:
        return self.view(events)

    def forward(self, layers: list[tuple[Tensor, Tensor]], features: Tensor) -> Tensor:
        hidden, odd = features.flatten(0, 1).T.split([self.view.even, self.view.odd])
        for layer in layers[:-1]:
            hidden = torch.nn.functional.silu(dense(layer, hidden))
        terms = (dense(layers[-1], hidden) * odd.contiguous()).sum(dim=1)
        return terms.unflatten(1, features.shape[:2]).sum(dim=2) / self.view.odd

    def prune(self, parameters: Tensor, amounts: Tensor) -> None:
        """The group lasso: shrink the RMS of each feature's weights by its member's amount."""
        (first, _), *_, (last, _) = split_layers(parameters, self.shapes)
        for weights in (first.mT, last):
            sizes = weights.square().mean(dim=2, keepdim=True).sqrt_().add_(1e-12)
            weights.mul_((1 - amounts[..., None] / sizes).clamp_(min=0))


@storable("network_group", "architecture", "parameters", "regions")
@dataclass(frozen=True, eq=False)
class NetworkGroup:
    """Networks of one architecture, which are evaluated together."""

    architecture: Architecture
    parameters: np.ndarray
    others: tuple[Member, ...] = ()
    """Further members, which read the same features and follow the networks."""

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Each member's f, as (members, events)."""
        tensors = map(torch.from_numpy, (self.parameters, features))
        networks = predict(self.architecture, *tensors) if len(self.parameters) else ()
        return np.vstack([*networks, *(member(features) for member in self.others)])


@storable("ensemble", "groups", "weights")
@dataclass(frozen=True, eq=False)
class Ensemble:
    """A tagger: the weighted sum of all its groups' members."""

    groups: tuple[NetworkGroup, ...]
    weights: np.ndarray

    def __call__(self, events: Events) -> np.ndarray:
        return in_slices(self._evaluate, events, _SLICE)

    def members(self, events: Events) -> np.ndarray:
        """Each member's f, as (members, events)."""
        return np.vstack([group(group.architecture.features(events)) for group in self.groups])

    def _evaluate(self, events: Events) -> np.ndarray:
        return (self.weights[:, None] * self.members(events)).sum(axis=0)


def predict(architecture: Architecture, parameters: Tensor, features: Tensor) -> np.ndarray:
    with standard_torch_state(), torch.no_grad():
        layers = split_layers(parameters, architecture.shapes)
        parts = [architecture.forward(layers, part) for part in features.split(_BATCH)]
        return torch.cat(parts, dim=1).cpu().numpy()
