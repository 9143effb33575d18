"""The first pass over the files: every event's keys, and the events that are dealt first."""

from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from pvstat.analyses.budget import Budget
from pvstat.analyses.ledger import CLAIM, Census, Ledger, Rulings, keys_of, make_claims
from pvstat.analyses.reading import Chosen, Reading
from pvstat.analyses.reservoir import Held, Reservoir
from pvstat.events.inputs import Chunk
from pvstat.events.read import Plan
from pvstat.events.selection import CutFlow
from pvstat.taggers.identity import make_keys
from pvstat.tasks import Jobs


@dataclass(frozen=True, eq=False)
class Survey:
    reservoir: Reservoir
    rulings: Rulings
    census: Census
    cut_flow: CutFlow
    untestable: int
    seen: int


@dataclass(frozen=True, eq=False)
class _Part:
    """What a worker returns for one batch."""

    cut_flow: CutFlow
    claims: np.ndarray
    near_misses: np.ndarray
    held: Held
    fourth_jets: bool


def survey(
    plan: Plan, reading: Reading, budget: Budget, spent: np.ndarray, seed: int, jobs: Jobs
) -> Survey:
    """`spent` are the fingerprints of events to leave out, which the workers are never sent."""
    reservoir, rulings = Reservoir(budget, seed), Rulings()
    selected, near_misses = Ledger(rulings), Ledger(rulings)
    cut_flow, testable, seen = CutFlow(), 0, 0
    # A bound that is out of date is only too high, so the lag of the workers changes nothing.
    notes = ((number, reservoir.bound) for number in count())
    for parts in plan.map_chunks(partial(_survey_chunk, reading, seed), notes, jobs=jobs):
        for part in parts:
            claims, held = part.claims, part.held
            cut_flow += part.cut_flow
            testable += len(claims)
            if (known := keys_of(claims).among(spent)).any():
                seen += int(known.sum())
                rulings.remove(claims.compress(known))
                claims = claims.compress(~known)
                held = held.keep(~keys_of(held.claims).among(spent))
            selected.add(claims)
            near_misses.add(part.near_misses)
            reservoir.add(held, part.fourth_jets)
    reservoir.trim()
    near_misses.settle(seed, reservoir.bound)
    census = selected.settle(seed, reservoir.bound)
    return Survey(reservoir, rulings, census, cut_flow, cut_flow.selected - testable, seen)


def _survey_chunk(reading: Reading, seed: int, chunk: Chunk, note: tuple[int, int]) -> list[_Part]:
    number, bound = note
    parts, first = [], 0

    def claim(chosen: Chosen) -> np.ndarray:
        events = chosen.events
        return make_claims(make_keys(events), events.weights, number, first + chosen.rows)

    for batch in chunk.read():
        passed, flow = reading.select(batch)
        chosen = reading.correct(passed)
        claims, near_misses = claim(chosen), np.zeros(0, CLAIM)
        if reading.detector.effects:
            near_misses = claim(reading.near_misses(batch, passed.rows))
        held = Held(number, reading.for_training(chosen.events), claims).before(bound, seed)
        parts.append(
            _Part(flow, claims, near_misses, held, bool((chosen.events.jets.counts > 3).any()))
        )
        first += len(batch)
    return parts
