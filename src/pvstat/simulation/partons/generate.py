"""Unweighted parton-level events, with flavours, helicities, colours and the true log-odds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from pvstat.events.angles import wrap
from pvstat.events.particles import Particles, offsets_from
from pvstat.events.record import DEFAULT_SQRT_S, Events
from pvstat.simulation.amplitudes.subprocesses import directions, line_states, subprocesses
from pvstat.simulation.partons.phase_space import PartonModel, Points
from pvstat.simulation.partons.rates import incoming_pairs, luminosities, pair_rates, squares_at
from pvstat.simulation.partons.sampler import MonteCarloMean, PartonSampler, draw

_FIRST_COLOUR = 501
_BLOCK = 1024  # events labelled at once, so that the work stays in the processor's cache


@dataclass(frozen=True)
class Partons:
    """Hard scatters. Each table has a row for each event: two incoming partons, then the rest.

    Among events with four outgoing partons, one with three has zeros in place of the fourth.
    """

    points: Points
    flavours: np.ndarray
    helicities: np.ndarray
    colours: np.ndarray  # Les Houches colour tags, or 0
    anticolours: np.ndarray
    extras: Mapping[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.points)

    def take(self, index: np.ndarray) -> "Partons":
        tables = (self.flavours, self.helicities, self.colours, self.anticolours)
        extras = {name: values[index] for name, values in self.extras.items()}
        flavours, helicities, colours, anticolours = (table[index] for table in tables)
        return Partons(self.points.take(index), flavours, helicities, colours, anticolours, extras)

    @property
    def counts(self) -> np.ndarray:
        """Each event's number of outgoing partons."""
        return np.count_nonzero(self.flavours[:, 2:], axis=1)

    @property
    def softest_pt(self) -> np.ndarray:
        return self.points.pt[self.counts - 1, np.arange(len(self))]

    def to_events(self) -> Events:
        """The outgoing partons as jets."""
        exists = self.flavours[:, 2:] != 0
        pt, eta, phi = (v.T[exists] for v in (self.points.pt, self.points.eta, self.points.phi))
        columns = {
            "flavour": self.flavours[:, 2:][exists],
            "helicity": self.helicities[:, 2:][exists],
        }
        jets = Particles(offsets_from(self.counts), pt, eta, wrap(phi), 0 * pt, columns)
        return Events(
            jets=jets, weights=np.ones(len(self)), extras=self.extras, sqrt_s=DEFAULT_SQRT_S
        )


def extra_names(model: PartonModel) -> tuple[str, ...]:
    """The columns of a sample whose events have at most the model's number of partons."""
    optional = {"theta": model.rotated, "partons": model.partons > 3}
    return ("log_odds", "log_odds_flavour", *(name for name in optional if optional[name]))


def chunk_size(samplers: Sequence[PartonSampler]) -> int:
    """Events to unweight together. One large weight slows them all, and four partons have some."""
    return 2048 if samplers[1:] else 8192


def generate_partons(
    samplers: Sequence[PartonSampler], count: int, rng: np.random.Generator
) -> tuple[Partons, MonteCarloMean]:
    """Events from the samplers, which are in order of multiplicity, and their cross-section."""
    drawn, mean_weight = draw(samplers, count, rng)
    model = samplers[-1].model
    tables, odds = np.zeros((4, count, 2 + model.partons), np.int32), np.zeros((2, count))
    places = rng.permutation(count) if samplers[1:] else np.arange(count)
    padded, done = [], 0
    for points, squares in drawn:
        size = 2 + len(points.pt)
        for start in range(0, len(points), _BLOCK):
            block = slice(start, start + _BLOCK)
            some = points.take(block)
            rows, luminosity = places[done : (done := done + len(some))], luminosities(some)
            chosen = _choose_subprocess(size, squares[:, block], luminosity, rng)
            tables[0, rows, :size] = subprocesses(size).flavours[chosen]
            tables[1:, rows, :size] = _choose_states(some, chosen, model.lambda_pv, rng)
            if model.lambda_pv:
                mirrored = squares_at(some, model.lambda_pv, mirrored=True)
                odds[:, rows] = log_odds(size, squares[:, block], mirrored, luminosity, chosen)
        padding = ((0, model.partons - len(points.pt)), (0, 0))
        pt, eta, phi = (np.pad(values, padding) for values in (points.pt, points.eta, points.phi))
        padded.append(Points(pt, eta, phi, points.fractions, points.theta))
    points = Points.concatenate(padded).take(np.argsort(places))
    columns = {"log_odds": odds[0], "log_odds_flavour": odds[1], "theta": points.theta}
    columns["partons"] = np.count_nonzero(points.pt, axis=0).astype(np.int8)
    extras = {name: columns[name] for name in extra_names(model)}
    flavours, helicities, colours, anticolours = tables
    return Partons(points, flavours, helicities, colours, anticolours, extras), mean_weight


def log_odds(
    size: int, squares: np.ndarray, mirrored: np.ndarray, luminosity: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """ln p(x)/p(Px) given the momenta alone, and given the outgoing flavours of `chosen` too."""
    groups, members = _groups(size, outgoing=True)
    alike = members[:, groups[chosen]]
    rates, mirrored_rates = [
        (pair_rates(size, side, luminosity).sum(0), _rates(size, alike, side, luminosity).sum(0))
        for side in (squares, mirrored)
    ]
    return np.log(np.divide(rates, mirrored_rates))


@cache
def _groups(legs: int, *, outgoing: bool) -> tuple[np.ndarray, np.ndarray]:
    """Subprocesses grouped by outgoing or incoming flavours.

    This gives each one's group, and a column of members for each group, padded with −1.
    """
    groups = incoming_pairs(legs)
    if outgoing:
        groups = np.unique(subprocesses(legs).flavours[:, 2:], axis=0, return_inverse=True)[1]
    sizes = np.bincount(groups)
    members = np.full((sizes.max(), len(sizes)), -1)
    for group, size in enumerate(sizes):
        members[:size, group] = np.flatnonzero(groups == group)
    return groups, members


def _rates(
    size: int, members: np.ndarray, squares: np.ndarray, luminosity: np.ndarray
) -> np.ndarray:
    """The relative rate of each subprocess in `members`, which has a column for each event."""
    table, events = subprocesses(size), np.arange(members.shape[1])
    average = np.append(table.average, 0)  # so that the padding counts for nothing
    return (
        average[members]
        * squares[table.channel[members], events]
        * luminosity[incoming_pairs(size)[members], events]
    )


def _choose(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A row for each column, drawn in proportion to the weights."""
    totals = np.cumsum(weights, axis=0)
    return np.count_nonzero(totals < totals[-1] * (1 - rng.random(totals.shape[1])), axis=0)


def _choose_subprocess(
    size: int, squares: np.ndarray, luminosity: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    pairs = _choose(pair_rates(size, squares, luminosity), rng)
    members = _groups(size, outgoing=False)[1][:, pairs]
    return members[_choose(_rates(size, members, squares, luminosity), rng), np.arange(len(pairs))]


def _choose_states(
    points: Points, chosen: np.ndarray, lambda_pv: float, rng: np.random.Generator
) -> np.ndarray:
    """Helicities, colours and anticolours: (3, events, legs).

    Helicities follow the exact |M|². A colour flow is then drawn by its squared partial amplitude,
    as is usual for parton showers.
    """
    size = 2 + len(points.pt)
    table, direction = subprocesses(size), directions(size)
    momenta, couplings = points.momenta().transpose(2, 0, 1), points.couplings(lambda_pv)
    helicities, follower = np.empty((2, len(points), size), np.intp)
    for lines in np.unique(table.lines[chosen]).tolist():
        states, events = line_states(size, lines), np.flatnonzero(table.lines[chosen] == lines)
        legs = table.legs[chosen[events]]
        place = events[:, None], legs
        by_state, by_flow = states.squares(momenta[place].transpose(1, 2, 0), couplings[:, events])
        rows = _choose(by_state * states.allowed[table.pattern[chosen[events]]].T, rng)
        flows = states.flows[_choose(by_flow[rows, :, np.arange(len(events))].T, rng)]
        helicities[place] = states.helicities[rows]
        follower[place] = np.where(flows < 0, -1, np.take_along_axis(legs, flows, axis=1))
    colours = np.where(follower < 0, 0, _FIRST_COLOUR + np.arange(size))
    anticolours = np.zeros((len(points), size + 1), np.intp)  # antiquarks write to the spare column
    np.put_along_axis(anticolours, follower, colours, axis=1)
    tags = np.array([colours, anticolours[:, :size]])
    return np.array([helicities * direction, *np.where(direction > 0, tags, tags[::-1])])
