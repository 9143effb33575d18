"""Hardest first, with ties broken by rules that parity cannot change."""

import numpy as np

from pvstat.events.angles import delta_phi, wrap
from pvstat.events.particles import Particles


def ordered(particles: Particles) -> Particles:
    """Each event's particles by falling pT, then rising |η|, then falling mass."""
    pt, offsets = particles.pt, particles.offsets
    misplaced = np.zeros(len(pt) + 1, dtype=bool)
    misplaced[1:-1] = pt[1:] >= pt[:-1]
    misplaced[offsets] = False
    if not misplaced.any():
        return particles
    events = np.flatnonzero(particles.count(misplaced[:-1]))
    counts = particles.counts[events]
    order = np.arange(len(pt))
    for count in np.unique(counts):
        table = offsets[events[counts == count], None] + np.arange(count)
        order[table] = _sort_rows(particles, table)
    return particles.gather(offsets, order)


def _sort_rows(particles: Particles, table: np.ndarray) -> np.ndarray:
    """Sort each row of flat indices, paying for the finer rules only where there are ties."""
    table = np.take_along_axis(table, np.argsort(-particles.pt[table], kind="stable"), axis=1)
    tied = np.flatnonzero((np.diff(particles.pt[table]) == 0).any(axis=1))
    for make_keys in (_own_keys, _keys_with_context):
        if not len(tied):
            break
        keys = make_keys(particles, table[tied])
        order = np.lexsort(keys[::-1])
        table[tied] = np.take_along_axis(table[tied], order, axis=1)
        steps = np.diff(np.take_along_axis(keys, order[None], axis=2))
        tied = tied[(steps == 0).all(axis=0).any(axis=1)]
    return table


def _own_keys(particles: Particles, table: np.ndarray) -> np.ndarray:
    return np.stack([-particles.pt[table], np.abs(particles.eta[table]), -particles.mass[table]])


def _keys_with_context(particles: Particles, table: np.ndarray) -> np.ndarray:
    """Tell twins apart by where they lie relative to the rest of their event.

    The last two keys are even under parity but not under rotations. They decide only in events
    that are so symmetric that nothing else can.
    """
    pt, eta, phi = particles.pt[table], particles.eta[table], wrap(particles.phi[table])
    along_beam = eta * _unordered_sum(pt * eta)[:, None]
    across_beam = np.stack(
        [_unordered_sum(pt * delta_phi(phi, one[:, None]) ** 2) for one in phi.T], axis=1
    )
    lower = phi < 0
    context = [along_beam, across_beam, phi + np.pi * lower, np.where(lower, -eta, eta)]
    return np.concatenate([_own_keys(particles, table), context])


def _unordered_sum(terms: np.ndarray) -> np.ndarray:
    """Row sums whose rounding depends neither on the order of the terms nor on a common sign."""
    plus, minus = (np.sort(np.maximum(side, 0)).sum(axis=1) for side in (terms, -terms))
    return plus - minus
