"""The independent pieces of a simulation. Each depends only on the seed and its own number."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from pvstat.events.record import Events
from pvstat.simulation import lhe
from pvstat.simulation.partons import generate_partons
from pvstat.simulation.sampler import Sampler, Tally

if TYPE_CHECKING:
    from pvstat.simulation.detector import Hits


@dataclass(frozen=True)
class Totals:
    """What is left of chunks once their events are written. Totals add."""

    weights: Tally = field(default_factory=Tally)
    tried: int = 0  # hard events, of which `selected` passed the selection
    selected: int = 0
    best_q: Tally = field(default_factory=Tally)

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(value + getattr(other, name) for name, value in vars(self).items()))

    def cross_section(self) -> tuple[float, float]:
        """In pb, with its statistical error."""
        efficiency = self.selected / self.tried
        variance = (self.weights.error / self.weights.mean) ** 2 + (1 - efficiency) / self.selected
        value = self.weights.mean * efficiency
        return value, value * variance**0.5


def best_q(log_odds: np.ndarray) -> Tally:
    """The Q that true log-odds f reach, which no tagger can beat.

    Given |f|, the sign is positive with probability sigmoid(|f|). Averaging over it keeps the mean
    and removes most of the noise.
    """
    half = log_odds / 2
    return Tally.of(half * np.tanh(half) - np.log(np.cosh(half)), len(half))


def _generator(seed: int, number: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(number,)))


@dataclass(frozen=True)
class PartonTask:
    sampler: Sampler
    seed: int
    format: str | None = None  # LHE is slow to spell out, so each worker does its own
    size = 8192

    def __call__(self, chunk: tuple[int, int]) -> tuple[Events | bytes, Totals]:
        number, count = chunk
        partons, weights = generate_partons(self.sampler, count, _generator(self.seed, number))
        totals = Totals(weights, count, count, best_q(partons.extras["log_odds"]))
        if self.format not in ("lhe", "lhe.gz"):
            return partons.to_events(), totals
        return lhe.encode(lhe.format_events(partons), self.format == "lhe.gz"), totals


@dataclass(frozen=True)
class RecoTask:
    sampler: Sampler
    seed: int
    pile_up: float
    collisions: "Hits | None"
    size = 500

    def __call__(self, chunk: tuple[int, int]) -> tuple[Events, Totals]:
        from pvstat.simulation.reconstruction import generate_reconstructed

        number, count = chunk
        events, weights, tried = generate_reconstructed(
            self.sampler, count, self.pile_up, self.collisions, _generator(self.seed, number)
        )
        return events, Totals(weights, tried, count)


@dataclass(frozen=True)
class BenchmarkTask:
    process: str
    seed: int
    signal_share: float | None
    mass: float | None
    size = 20_000

    def __call__(self, chunk: tuple[int, int]) -> tuple[Events, Totals]:
        from pvstat.simulation.outliers import BenchmarkChunk, generate_benchmark

        number, count = chunk
        # Pythia has few seeds, so random ones could repeat a chunk; consecutive ones cannot.
        seed = int(_generator(self.seed, 0).integers(2**62)) + number
        mass = {} if self.mass is None else {"mass": self.mass}
        events = generate_benchmark(
            BenchmarkChunk(self.process, count, seed, self.signal_share, **mass)
        )
        return events, Totals(selected=count)
