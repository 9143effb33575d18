"""The default tagger: an ensemble of odd networks on invariant features of the jets."""

from dataclasses import dataclass

import numpy as np

from pvstat.events.record import Events
from pvstat.taggers.corner import CornerScan
from pvstat.taggers.ensemble import EnsembleLearner, Schedule
from pvstat.taggers.features import Scaling, jet_features
from pvstat.taggers.inputs import Inputs
from pvstat.taggers.odd_network import OddNetwork
from pvstat.taggers.tensors import Shapes, Tensor

SCHEDULE = Schedule(rates=(0.002, 0.004, 0.008), decays=(0, 0, 0.02), passes=5, average=0.5)
_WIDTH = 32


@dataclass(frozen=True, eq=False)
class JetNetwork:
    inputs: Inputs
    jets: int
    network: OddNetwork

    @property
    def shapes(self) -> Shapes:
        return self.network.shapes

    def features(self, events: Events) -> np.ndarray:
        return self.network.table(*jet_features(events, self.inputs, self.jets))

    def forward(self, layers: list[tuple[Tensor, Tensor]], features: Tensor) -> Tensor:
        return self.network.forward(layers, features)


def make_learner(inputs: Inputs, jets: int, device: str) -> EnsembleLearner:
    def design(events: Events) -> tuple[JetNetwork, CornerScan]:
        even, odd = jet_features(events, inputs, jets)
        network = OddNetwork(Scaling.fit(even, odd), len(even), _WIDTH)
        return JetNetwork(inputs, jets, network), CornerScan(len(even), len(odd))

    return EnsembleLearner(design, SCHEDULE, device)
