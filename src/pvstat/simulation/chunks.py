"""The tasks of a simulation. A chunk of events depends only on the seed and on its number."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from pvstat._core.extras import require
from pvstat.events.record import Events
from pvstat.simulation.benchmark.processes import DEFAULT_MASS, SIGNALS, Settings
from pvstat.simulation.formats import lhe
from pvstat.simulation.formats.registry import OutputFormat
from pvstat.simulation.options import PV_MSME, SimulateOptions
from pvstat.simulation.partons.generate import chunk_size, generate_partons
from pvstat.simulation.partons.phase_space import PartonModel
from pvstat.simulation.partons.sampler import MonteCarloMean, PartonSampler, adapt

if TYPE_CHECKING:
    from pvstat.simulation.reconstruction.calorimeter import Hits


@dataclass(frozen=True)
class ChunkTotals:
    """Sums over chunks, from which the cross-section and the best Q follow."""

    weights: MonteCarloMean = field(default_factory=MonteCarloMean)
    tried: float = 0  # hard events, of which `selected` passed the selection
    selected: int = 0
    four_partons: int = 0
    best_q: MonteCarloMean = field(default_factory=MonteCarloMean)

    def __add__(self, other: "ChunkTotals") -> "ChunkTotals":
        return ChunkTotals(*(value + getattr(other, name) for name, value in vars(self).items()))

    def cross_section(self) -> tuple[float, float]:
        """The cross-section in pb, and its statistical error."""
        efficiency = self.selected / self.tried
        variance = (self.weights.error / self.weights.mean) ** 2 + (1 - efficiency) / self.selected
        value = self.weights.mean * efficiency
        return value, value * variance**0.5


def best_q(log_odds: np.ndarray) -> MonteCarloMean:
    """The Q that true log-odds f reach, which no tagger can beat.

    Given |f|, the sign is positive with probability sigmoid(|f|). Averaging over it keeps the mean
    and removes most of the noise.
    """
    half = log_odds / 2
    return MonteCarloMean.of(half * np.tanh(half) - np.log(np.cosh(half)), len(half))


def _generator(seed: int, number: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(number,)))


@dataclass(frozen=True)
class PartonTask:
    samplers: Sequence[PartonSampler]
    seed: int
    format: OutputFormat | None = None

    @property
    def size(self) -> int:
        return chunk_size(self.samplers)

    def __call__(self, chunk: tuple[int, int]) -> tuple[Events | bytes, ChunkTotals]:
        number, count = chunk
        partons, weights = generate_partons(self.samplers, count, _generator(self.seed, number))
        four_partons = int(np.count_nonzero(partons.counts == 4))
        totals = ChunkTotals(
            weights, count, count, four_partons, best_q(partons.extras["log_odds"])
        )
        if self.format is None or self.format.writer:
            return partons.to_events(), totals
        # Formatting LHE is slow, so it is done here, in the worker.
        return lhe.encode(lhe.format_events(partons), self.format.compressed), totals


@dataclass(frozen=True)
class RecoTask:
    samplers: Sequence[PartonSampler]
    seed: int
    pile_up: float
    collisions: "Hits | None"
    reweight: Sequence[float] = ()

    @property
    def size(self) -> int:
        return 2500 if self.samplers[1:] else 1000  # merging makes Pythia slower to start

    def __call__(self, chunk: tuple[int, int]) -> tuple[Events, ChunkTotals]:
        from pvstat.simulation.reconstruction.generate import generate_reconstructed

        number, count = chunk
        rng = _generator(self.seed, number)
        events, weights, tried = generate_reconstructed(
            self.samplers, count, self.pile_up, self.collisions, rng, self.reweight
        )
        four_partons = int(np.count_nonzero(events.extras.get("partons", 3) == 4))
        return events, ChunkTotals(weights, tried, count, four_partons)


@dataclass(frozen=True)
class BenchmarkTask:
    seed: int
    signal: Settings = ()
    signal_share: float = 0.0
    size = 20_000

    def __call__(self, chunk: tuple[int, int]) -> tuple[Events, ChunkTotals]:
        from pvstat.simulation.benchmark.generate import generate_benchmark

        number, count = chunk
        # Pythia has few seeds, so random ones could repeat a chunk; consecutive ones cannot.
        seed = int(_generator(self.seed, 0).integers(2**62)) + number
        events = generate_benchmark(count, seed, self.signal, self.signal_share)
        return events, ChunkTotals(selected=count)


def parton_model(options: SimulateOptions) -> PartonModel:
    # The shower and the detector move some partons from outside the selection into it.
    cuts = {"min_pt": 200.0, "max_eta": 3.2} if options.loose or options.level == "reco" else {}
    return PartonModel(
        options.lambda_pv or 0.0, options.rotated, partons=options.max_partons, **cuts
    )


def _samplers(model: PartonModel) -> list[PartonSampler]:
    return [adapt(replace(model, partons=count)) for count in range(3, model.partons + 1)]


def make_task(options: SimulateOptions) -> PartonTask | RecoTask | BenchmarkTask:
    """The task that makes a chunk of events, given the chunk's number and size."""
    seed = options.seed
    if options.process == PV_MSME and options.level == "parton":
        return PartonTask(_samplers(parton_model(options)), seed, options.format)
    require("pythia8mc")
    require("fastjet")
    if options.process in SIGNALS:
        share = 1.0 if options.signal_share is None else options.signal_share
        return BenchmarkTask(seed, SIGNALS[options.process](options.mass or DEFAULT_MASS), share)
    if options.process != PV_MSME:
        return BenchmarkTask(seed)
    from pvstat.simulation.reconstruction.generate import minimum_bias

    collisions = minimum_bias(seed) if options.pile_up else None
    samplers = _samplers(parton_model(options))
    return RecoTask(samplers, seed, options.pile_up, collisions, options.other_lambdas)
