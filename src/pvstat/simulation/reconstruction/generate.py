"""From hard partons, through Pythia and the calorimeter, to selected jets and images."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pvstat.events.angles import wrap
from pvstat.events.images import make_images
from pvstat.events.particles import Particles
from pvstat.events.record import DEFAULT_SQRT_S, Events
from pvstat.events.selection import Selection, select
from pvstat.simulation import pythia
from pvstat.simulation.options import weight_column
from pvstat.simulation.partons.generate import Partons, chunk_size, generate_partons
from pvstat.simulation.partons.phase_space import PartonModel, Points
from pvstat.simulation.partons.sampler import MonteCarloMean, PartonSampler
from pvstat.simulation.reconstruction.calorimeter import Hits, list_towers, measure, pile_up_density
from pvstat.simulation.reconstruction.forecast import Forecast, Forecaster
from pvstat.simulation.reconstruction.jets import count_tracks, find_jets, match_flavours
from pvstat.simulation.reconstruction.reweighting import relative_rates
from pvstat.simulation.reconstruction.shower import EarlyVeto, shower

MAX_MERGING_WEIGHT = 1.7
"""Four-parton events are oversampled by this factor, and then unweighted."""

_PILE_UP_COLLISIONS = 2000
# Hard events for each selected one, by the number of partons. Too few cost a restart of Pythia.
_FIRST_GUESS = {3: 4.2, 4: 6.2}
_SELECTION = Selection()
# The log-odds describe the hard partons, not the reconstructed event.
_RENAMED = {name: f"parton_{name}" for name in ("log_odds", "log_odds_flavour")}


def minimum_bias(seed: int, collisions: int = _PILE_UP_COLLISIONS) -> Hits:
    """The collisions that pile-up is drawn from."""
    generator = pythia.start(["SoftQCD:nonDiffractive = on", "Check:event = off"], seed)
    sizes = np.diff([*range(0, collisions, 200), collisions])
    batches = [pythia.stable_particles(generator.nextBatch(int(size))) for size in sizes]
    return Hits.of(Particles.concatenate(batches))


def detect(
    particles: Particles, forecasts: Sequence[Forecast], rng: np.random.Generator
) -> tuple[Particles, Particles]:
    """The jets and the towers that the detector measures for these stable particles."""
    deposits = Hits.of(particles).deposits()
    regions, pulls = [], np.zeros(0)
    for own, forecast in zip(deposits, forecasts, strict=True):
        own += forecast.pile_up
        nearest = forecast.regions
        regions.append(np.where(nearest < 0, -1, len(pulls) + nearest))
        pulls = np.append(pulls, forecast.pulls)
    measured = measure(deposits, rng, np.array(regions), pulls)
    density = pile_up_density(measured) * (np.ndim(forecasts[0].pile_up) > 0)
    towers = list_towers(measured, rng)
    jets = find_jets(towers, density, _SELECTION.extra_pt)
    tracks = count_tracks(jets, particles, rng)
    return replace(jets, columns={**jets.columns, "tracks": tracks}), towers


def generate_reconstructed(
    samplers: Sequence[PartonSampler],
    count: int,
    pile_up: float,
    collisions: Hits | None,
    rng: np.random.Generator,
    reweight: Sequence[float] = (),
) -> tuple[Events, MonteCarloMean, float]:
    """Events that pass the selection, the mean weight, and how many hard events they took."""
    model = samplers[-1].model
    ceiling = MAX_MERGING_WEIGHT if samplers[1:] else 1.0
    forecaster = Forecaster(pile_up, collisions, rng)
    parts, mean_weight, tried, missing = [], MonteCarloMean(), 0, count
    while missing:
        cost = 1.1 * tried / (count - missing) if missing < count else _FIRST_GUESS[model.partons]
        drawn, more = _draw(samplers, math.ceil(cost * (missing + 10)), rng)
        mean_weight += more
        # Three-parton events have a merging weight of 1 or 0, so they are unweighted at once.
        least_weights = ceiling * rng.random(len(drawn))
        sent = np.flatnonzero((drawn.counts > 3) | (least_weights < 1))
        partons = drawn.take(sent)
        veto = EarlyVeto(forecaster, least_weights[sent])
        events = _reconstruct(partons, model, veto, missing, rng)
        index = events.extras["index"]
        missing -= len(events)
        tried += len(drawn) if missing else int(sent[index[-1]]) + 1
        parts.append(_with_truth(events, partons.take(index), model.lambda_pv, reweight))
    return Events.concatenate(parts), mean_weight, tried / ceiling


def _draw(
    samplers: Sequence[PartonSampler], count: int, rng: np.random.Generator
) -> tuple[Partons, MonteCarloMean]:
    sizes = np.diff([*range(0, count, chunk_size(samplers)), count]).tolist()
    parts, means = zip(*(generate_partons(samplers, size, rng) for size in sizes), strict=True)
    tables = zip(
        *((p.flavours, p.helicities, p.colours, p.anticolours) for p in parts), strict=True
    )
    flavours, helicities, colours, anticolours = map(np.concatenate, tables)
    extras = {name: np.concatenate([p.extras[name] for p in parts]) for name in parts[0].extras}
    points = Points.concatenate([part.points for part in parts])
    partons = Partons(points, flavours, helicities, colours, anticolours, extras)
    return partons, sum(means, MonteCarloMean())


def _reconstruct(
    partons: Partons, model: PartonModel, veto: EarlyVeto, most: int, rng: np.random.Generator
) -> Events:
    """The first events that pass the selection, each with the `index` of its partons."""
    # Half of the events go through in mirror image and are mirrored back. The whole chain then
    # conserves parity exactly, although the weak decays within Pythia need not.
    signs = 1 - 2 * rng.integers(2, size=len(partons))
    sent = replace(partons, points=replace(partons.points, phi=signs * partons.points.phi))
    parts = []
    for index, particles, forecasts in shower(sent, model, veto, int(rng.integers(2**62))):
        jets, towers = (
            replace(found, phi=wrap(signs[index[found.event_index]] * found.phi))
            for found in detect(particles, forecasts, rng)
        )
        events = Events(
            jets=jets,
            weights=np.ones(len(jets)),
            images=make_images(towers),
            extras={"index": index},
            sqrt_s=DEFAULT_SQRT_S,
        )
        parts.append(select(events, _SELECTION)[0].take(slice(most)))
        if not (most := most - len(parts[-1])):
            break
    return Events.concatenate(parts)


def _with_truth(
    events: Events, partons: Partons, lambda_pv: float, reweight: Sequence[float]
) -> Events:
    extras = {_RENAMED.get(name, name): values for name, values in partons.extras.items()}
    if reweight:
        own, *others = relative_rates(partons, [lambda_pv, *reweight])
        extras |= {weight_column(x): rates / own for x, rates in zip(reweight, others, strict=True)}
    flavours = match_flavours(events.jets, partons.to_events().jets)
    jets = replace(events.jets, columns={**events.jets.columns, "flavour": flavours})
    return replace(events, jets=jets, extras=extras)
