"""f = Σ (odd features) × h(even features), which is odd by construction and takes one pass."""

from dataclasses import dataclass

import numpy as np

from pvstat.taggers.features import Scaling
from pvstat.taggers.tensors import Shapes, Tensor, dense, torch


@dataclass(frozen=True, eq=False)
class OddNetwork:
    scaling: Scaling
    even: int
    """How many of the features are even. They come first."""
    width: int

    @property
    def shapes(self) -> Shapes:
        odd = len(self.scaling.widths) - self.even
        return [(self.width, self.even), (self.width, self.width), (odd, self.width)]

    def table(self, even: np.ndarray, odd: np.ndarray) -> np.ndarray:
        """The scaled features, with one row an event."""
        return self.scaling(even, odd).T.copy()

    def forward(self, layers: list[tuple[Tensor, Tensor]], table: Tensor) -> Tensor:
        hidden, odd = table[:, : self.even].T, table[:, self.even :].T.contiguous()
        for layer in layers[:-1]:
            hidden = torch.nn.functional.silu(dense(layer, hidden))
        return (dense(layers[-1], hidden) * odd).sum(dim=1) / len(odd)
