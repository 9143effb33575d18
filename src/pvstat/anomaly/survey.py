"""The first pass: what the scores must know about all the events before they can judge one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pvstat.anomaly.layout import Pair
from pvstat.anomaly.matrix import Matrices
from pvstat.anomaly.moments import Moments

WHOLE = "whole matrix"
"""The name of the view that hides nothing. Every other view has the name of its pair."""

NO_BOUND = np.iinfo(np.uint64).max


@dataclass(frozen=True, eq=False)
class View:
    """What the score of one spectrum may see."""

    name: str
    events: np.ndarray
    matrices: Matrices
    reduced_mass: np.ndarray | None
    """m/√s of the pair."""


def views(matrices: Matrices, pairs: Sequence[Pair], leave_out: str) -> Iterator[View]:
    yield View(WHOLE, np.arange(len(matrices)), matrices, None)
    for pair in pairs:
        events, reduced_mass, rest = matrices.split(pair, leave_out)
        yield View(pair.name, events, rest, reduced_mass)


@dataclass(frozen=True, eq=False)
class Sample:
    """The events with the lowest hashes: a random sample that does not depend on their order."""

    limit: int
    hashes: np.ndarray
    weights: np.ndarray
    matrices: Matrices

    @classmethod
    def draw(
        cls, limit: int, hashes: np.ndarray, weights: np.ndarray, matrices: Matrices, bound: int
    ) -> "Sample":
        lowest = np.flatnonzero(hashes <= np.uint64(bound))
        lowest = lowest[np.argsort(hashes[lowest])[:limit]]
        return cls(limit, hashes[lowest], weights[lowest], matrices.take(lowest))

    def __add__(self, other: "Sample") -> "Sample":
        if not len(other.hashes):
            return self
        return Sample.draw(
            self.limit,
            np.concatenate([self.hashes, other.hashes]),
            np.concatenate([self.weights, other.weights]),
            Matrices.concatenate([self.matrices, other.matrices]),
            NO_BOUND,
        )

    @property
    def bound(self) -> int:
        """No event with a higher hash can enter, so a worker need not send it."""
        return int(self.hashes[-1]) if len(self.hashes) == self.limit else NO_BOUND


@dataclass(frozen=True, eq=False)
class Survey:
    """Surveys of chunks add up."""

    cells: Moments
    totals: dict[str, Moments]
    """By view: of the plain sum of the matrix."""
    samples: dict[str, Sample]
    """By view: events on which to place the cuts and to train the autoencoder."""

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.cells + other.cells,
            {name: total + other.totals[name] for name, total in self.totals.items()},
            {name: sample + other.samples[name] for name, sample in self.samples.items()},
        )

    @property
    def bounds(self) -> dict[str, int]:
        return {name: sample.bound for name, sample in self.samples.items()}

    @property
    def mean_matrix(self) -> np.ndarray:
        """Over all events, with inactive cells as zero."""
        size = self.samples[WHOLE].matrices.size
        return self.cells.sums[2].reshape(size, size) / self.totals[WHOLE].sums[1, 0]


def survey(
    matrices: Matrices,
    weights: np.ndarray,
    hashes: np.ndarray,
    *,
    pairs: Sequence[Pair] = (),
    leave_out: str = "objects",
    sample_size: int = 50_000,
    bounds: dict[str, int] | None = None,
) -> Survey:
    """Survey one chunk. `bounds` from earlier chunks saves work and changes no sum of surveys."""
    totals, samples = {}, {}
    for view in views(matrices, pairs, leave_out):
        seen, weight = view.matrices, weights[view.events]
        totals[view.name] = Moments.of_values(seen.sum_by_event(seen.values), weight)
        bound = bounds[view.name] if bounds else NO_BOUND
        samples[view.name] = Sample.draw(sample_size, hashes[view.events], weight, seen, bound)
    return Survey(Moments.of_cells(matrices, weights), totals, samples)
