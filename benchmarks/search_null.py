"""How often `search` fires when nothing is there, on samples that could trip it up.

    pvstat simulate --lambda-pv 0 --events 1000000 -o pool.root
    python benchmarks/search_null.py pool.root --samples 300

Each sample draws events from the pool and reflects each with probability 1/2, so it is exactly
parity-symmetric. The tagger is trained anew on each.
"""

import argparse
import time
import warnings
from dataclasses import replace
from itertools import cycle

import numpy as np
from scipy.stats import binom

import pvstat
from pvstat.events.coordinates import alpha
from pvstat.events.parity import flip
from pvstat.events.read import open_events
from pvstat.events.record import Events
from pvstat.events.selection import Selection, select

LEVELS = (0.5, 0.16, 0.05, 0.01, 0.0027)


def draw(pool, size, rng):
    events = pool.take(rng.choice(len(pool), size, replace=False))
    signs = rng.choice([-1, 1], size)[events.jets.event_index]
    return replace(events, jets=replace(events.jets, phi=events.jets.phi * signs))


def duplicated(pool, size, rng):
    """Half the events come again, some twice, with other weights; a tenth come mirrored too."""
    events = draw(pool, size, rng)
    copies = events.take(rng.choice(size, size // 2))
    copies = replace(copies, weights=rng.uniform(0.5, 2, len(copies)))
    return Events.concatenate([events, copies, flip(events.take(slice(size // 10)))])


def sorted_by_run(pool, size, rng):
    """Recorded data, whose energy scale drifts from run to run."""
    events = draw(pool, size, rng)
    run = np.arange(size) * 20 // size
    ids = np.stack([run + 1, np.ones(size), np.arange(size) + 1], axis=1).astype(np.uint64)
    jets = replace(events.jets, pt=events.jets.pt * (1 + 0.01 * run)[events.jets.event_index])
    return replace(events, jets=jets, ids=ids, is_data=np.ones(size, dtype=bool))


def sorted_by_alpha(pool, size, rng):
    events = draw(pool, size, rng)
    return events.take(np.argsort(alpha(events)))


def negative_weights(pool, size, rng):
    """Log-normal weights, a quarter of them negative."""
    weights = rng.lognormal(0, 1, size) * rng.choice([-1, 1], size, p=[0.25, 0.75])
    return replace(draw(pool, size, rng), weights=weights)


def hole(pool, size, rng):
    """No jets in a patch on one side of the detector. A rectangle is its own mirror image."""
    events = draw(pool, size * 3 // 2, rng)
    jets = events.jets
    alive = ~((np.abs(jets.phi) < 0.6) & (jets.eta > 0.3) & (jets.eta < 1.8))
    return select(replace(events, jets=jets.keep(alive)), Selection())[0].take(slice(size))


KINDS = {
    "plain": draw,
    **{f.__name__: f for f in (duplicated, sorted_by_run, sorted_by_alpha, negative_weights, hole)},
}


def report(name, p_values):
    fired = [int((np.array(p_values) <= level).sum()) for level in LEVELS]
    chance = min(binom.sf(n - 1, len(p_values), a) for n, a in zip(fired, LEVELS, strict=True))
    print(f"{name:26}{len(p_values):8}", *(f"{n:8}" for n in fired), f"{chance:10.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pool", help="events from pvstat simulate")
    parser.add_argument("--samples", type=int, default=300)
    parser.add_argument("--events", type=int, default=50_000)
    parser.add_argument("--tagger", default="nn")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", pvstat.PvstatWarning)

    pool, _ = select(open_events(options.pool).read(), Selection())
    rows = []
    start = time.process_time()
    seeds = range(options.first_seed, options.first_seed + options.samples)
    for seed, kind in zip(seeds, cycle(KINDS), strict=False):
        events = KINDS[kind](pool, options.events, np.random.default_rng(seed))
        result = pvstat.search(events, tagger=options.tagger, seed=seed, jobs=1)
        rows.append(
            (kind, result.directed.p_value, result.free.p_value, result.tagger.p_value_bound)
        )
        print(seed, *rows[-1], flush=True)

    print(f"\n{'p at most':26}{'samples':>8}", *(f"{a:8}" for a in LEVELS), "least chance")
    for kind in KINDS:
        report(f"directed, {kind}", [row[1] for row in rows if row[0] == kind])
    for column, name in enumerate(("directed, all", "free, all", "e-value's bound, all"), 1):
        report(name, [row[column] for row in rows if row[column] is not None])
    print(f"{'if uniform':26}{len(rows):8}", *(f"{a * len(rows):8.1f}" for a in LEVELS))
    print(f"{(time.process_time() - start) / len(rows):.2f} CPU-seconds a sample")


if __name__ == "__main__":
    main()
