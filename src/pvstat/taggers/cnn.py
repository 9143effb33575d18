"""The tuned CNN, which is evaluated only where its pooling would look.

The first layer is a convolution, cyclic in φ, whose smooth kernels span the whole image. Further
layers are 1 × 1. The pool is a mean weighted by how far each pixel stands above the fifth
brightest, so only four positions ever need computing.

Kernels and layers come in even and odd kinds, and every position is turned to face its own end
of the detector. One pass then gives the sum of Eq. 9's four, for an h that pools over η > 0.
"""

from dataclasses import dataclass

import numpy as np

from pvstat.events.images import MAX_ETA, PIXELS
from pvstat.events.record import Events
from pvstat.taggers.ensemble import EnsembleLearner, Schedule
from pvstat.taggers.features import Scaling
from pvstat.taggers.inputs import Inputs
from pvstat.taggers.interface import in_slices
from pvstat.taggers.odd_network import OddNetwork
from pvstat.taggers.tensors import Shapes, Tensor, torch

SCHEDULE = Schedule(rates=(0.003, 0.008), decays=(0, 0.02), passes=4, average=0.5)
_WIDTH = 32
_POSITIONS = 4
_MODES = 3


def _on_grid(values: np.ndarray, cells: int) -> np.ndarray:
    """Products and sums of such values are exact, so their order cannot break a symmetry."""
    return np.rint(values * cells) / cells


def _kernels() -> tuple[np.ndarray, np.ndarray]:
    """For each centre, the factors along η, (centre, kernel, row), and φ, (centre, column, kernel).

    Along φ, the cosines and the two windows come before the sines.
    """
    index = np.arange(PIXELS)
    outwards = (index - index[:, None]) * np.where(index < PIXELS // 2, -1, 1)[:, None]
    gap = np.tanh(outwards * (2 * MAX_ETA / PIXELS) / 2)
    along_eta = [gap**power for power in range(4)] + [np.abs(outwards) <= n for n in (1, 2)]
    around = (index - index[:, None] + PIXELS // 2) % PIXELS - PIXELS // 2
    angle = around * (2 * np.pi / PIXELS)
    along_phi = [np.cos(mode * angle) for mode in range(_MODES + 1)]
    along_phi += [np.abs(around) <= n for n in (1, 2)]
    along_phi += [np.sin(mode * angle) for mode in range(1, _MODES + 1)]
    return _on_grid(np.stack(along_eta, axis=1), 1024), _on_grid(np.stack(along_phi, axis=2), 1024)


_ALONG_ETA, _ALONG_PHI = _kernels()


def image_features(events: Events, inputs: Inputs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The even and odd features, (features, events × positions), and each position's weight."""
    images = _on_grid(inputs.pictures(events).astype(np.float64), 64)
    count = len(images)
    top = torch.from_numpy(images.reshape(count, PIXELS**2)).topk(_POSITIONS + 1)
    brightness = top.values.numpy()
    row, column = np.divmod(top.indices.numpy()[:, :-1], PIXELS)
    heights = brightness[:, :-1] - brightness[:, -1:]
    pooling = heights / np.maximum(heights.sum(axis=1, keepdims=True), 1e-3)

    sums = _ALONG_ETA[row] @ images[:, None] @ _ALONG_PHI[column]
    sums = sums.reshape(count * _POSITIONS, *sums.shape[2:]).transpose(1, 2, 0)
    peak = np.maximum(brightness[:, :-1].ravel(), 1)
    total, core, jet = (np.maximum(sums[k, k], 1) for k in (0, 4, 5))
    eta = (row.ravel() - (PIXELS - 1) / 2) * (2 * MAX_ETA / PIXELS)
    odd = sums[:4, -_MODES:].reshape(4 * _MODES, -1) * np.sign(eta) / total
    even = [
        sums[:4, : _MODES + 1].reshape(4 * (_MODES + 1), -1)[1:] / total,
        odd * np.tanh(8 * odd[_MODES]),
        [np.abs(eta), np.log(total), np.log(jet / total), core / jet, peak / core],
        np.repeat(inputs.columns(events, encode=True).T, _POSITIONS, axis=1),
    ]
    return np.concatenate(even, dtype=np.float32), odd.astype(np.float32), pooling


@dataclass(frozen=True, eq=False)
class ImageNetwork:
    inputs: Inputs
    network: OddNetwork

    @property
    def shapes(self) -> Shapes:
        return self.network.shapes

    def features(self, events: Events) -> np.ndarray:
        return in_slices(self._features, events, 256)

    def _features(self, events: Events) -> np.ndarray:
        even, odd, pooling = image_features(events, self.inputs)
        table = self.network.table(even, odd)
        # f is linear in the odd features, so they can carry the pool's weights.
        table[:, len(even) :] *= pooling.reshape(-1, 1).astype(np.float32) * 2
        return table.reshape(len(events), _POSITIONS, table.shape[1])

    def forward(self, layers: list[tuple[Tensor, Tensor]], features: Tensor) -> Tensor:
        positions = self.network.forward(layers, features.flatten(0, 1))
        return positions.unflatten(1, features.shape[:2]).sum(dim=2)


def make_learner(inputs: Inputs, device: str) -> EnsembleLearner:
    def design(events: Events) -> tuple[ImageNetwork, None]:
        even, odd, _ = image_features(events.take(slice(4096)), inputs)
        return ImageNetwork(inputs, OddNetwork(Scaling.fit(even, odd), len(even), _WIDTH)), None

    return EnsembleLearner(design, SCHEDULE, device)
