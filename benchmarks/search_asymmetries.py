"""The share of the best possible N·Q that `search` gets, on asymmetries other than the PV-mSME's.

    pvstat simulate --lambda-pv 0 --events 1000000 -o pool.root
    python benchmarks/search_asymmetries.py pool.root

The pool's jets are smeared, and half its events gain a soft fourth jet. Each event then becomes
itself or its mirror image, with log-odds that are known exactly and worth a Q of about 1000 ppm.
The defaults were chosen with `TUNED_ON` in view, and without regard to `UNSEEN`.
"""

import argparse
import time
from dataclasses import replace

import numpy as np

import pvstat
from pvstat.events.coordinates import alpha, polar_coordinates
from pvstat.events.particles import Particles, offsets_from
from pvstat.events.read import open_events
from pvstat.events.selection import Selection, select
from pvstat.taggers.quality import log_ratio, miss_probability

MIN_PT = 150


def highest(values, share):
    return values > np.quantile(values, 1 - share)


def halves(divider, angle):
    """±1, by whether `divider` is above its median at that |α|."""
    sides = np.zeros(len(angle))
    for band in np.array_split(np.argsort(np.abs(angle)), 100):
        sides[band] = np.sign(divider[band] - np.median(divider[band]))
    return sides


def forward_corner(pt, eta, phi, angle):
    """2% of the events: far apart in η, and with unequal leading jets."""
    wide = highest(np.abs(eta[0] - eta[2]), 0.1)
    imbalance = (pt[0] - pt[1]) / (pt[0] + pt[1])
    return wide * highest(imbalance * wide, 0.02) * np.sin(phi[2]) * np.tanh(eta[1])


def massive_corner(pt, eta, phi, angle):
    """The 2% of the events in a window of the mass of jets 2 and 3."""
    mass = pt[1] * pt[2] * (np.cosh(eta[1] - eta[2]) - np.cos(phi[1] - phi[2]))
    return (highest(mass, 0.1) & ~highest(mass, 0.08)) * angle


def fourth_jet(pt, eta, phi, angle):
    """The triple product of jets 1, 3 and 4, with a sign that turns with the fourth's pT."""
    direction = (
        np.stack([np.cos(phi), np.sin(phi), np.sinh(eta)], axis=-1) / np.cosh(eta)[..., None]
    )
    volume = (np.cross(direction[0], direction[2]) * direction[3]).sum(axis=-1)
    return volume * np.tanh((pt[3] - 65) / 20) * (pt[3] > 0)


def hidden_from_alpha(pt, eta, phi, angle):
    """At each |α|, half the events lean one way and half the other, so α stays symmetric."""
    return np.tanh(3 * angle) * halves(pt[2] / pt[0] + 0.1 * np.abs(eta[1]), angle)


def boosted_corner(pt, eta, phi, angle):
    """2% of the events: those with a large total p_z, and a soft third jet."""
    boosted = highest(np.abs((pt * np.sinh(eta))[:3].sum(axis=0)), 0.15)
    return highest(boosted / pt[2], 0.02) * np.tanh(5 * angle)


def collinear_corner(pt, eta, phi, angle):
    """2% of the events: the softer jets are near each other, and the hardest is not central."""
    separation = np.hypot(eta[1] - eta[2], np.arccos(np.cos(phi[1] - phi[2])))
    return highest(highest(np.abs(eta[0]), 0.3) / separation, 0.02) * np.sign(angle)


def fourth_jet_plane(pt, eta, phi, angle):
    """Which side of the plane of the beam and jet 2 the fourth is on, if it is central."""
    return np.sin(phi[3] - phi[1]) * np.sign(eta[1]) * np.exp(-(eta[3] ** 2) / 2) * (pt[3] > 0)


def turning_with_energy(pt, eta, phi, angle):
    """A twist of the leading jets, whose sign turns at the median H_T for each |α|."""
    return np.tanh(2 * np.sin(phi[1]) * (eta[1] - eta[0])) * halves(pt.sum(axis=0), angle)


def energetic_corner(pt, eta, phi, angle):
    """2% of the events: a hard second jet, and a central third one."""
    central = ~highest(np.abs(eta[2]), 0.7)
    return highest(central * pt[1], 0.02) * np.sign(np.sin(phi[1]) * (eta[0] - eta[1]))


def round_corner(pt, eta, phi, angle):
    """The 2% of the events that are nearest to one point in the third jet's η and |φ|."""
    return ~highest(np.hypot(eta[2] + 0.8, np.abs(phi[2]) - 2), 0.98) * np.sign(phi[2])


def softest_three(pt, eta, phi, angle):
    """The sign of the triple product of jets 2, 3 and 4."""
    direction = np.stack([np.cos(phi), np.sin(phi), np.sinh(eta)], axis=-1)
    return np.sign((np.cross(direction[1], direction[2]) * direction[3]).sum(axis=-1)) * (pt[3] > 0)


def fourth_jet_harmonic(pt, eta, phi, angle):
    """The second harmonic of the angle from jet 1 to jet 4, times their gap in η."""
    return np.sin(2 * phi[3]) * np.tanh(eta[3] - eta[0]) * (pt[3] > 0)


def turning_with_rapidity(pt, eta, phi, angle):
    """α itself, with a sign that turns at the median |η| of the third jet for each |α|."""
    return angle * halves(np.abs(eta[2]), angle)


def chequered(pt, eta, phi, angle):
    """The sign of α, turned once by the hardest jet's pT and again by the leading pair's gap."""
    return np.sign(angle) * halves(pt[0], angle) * halves(np.abs(eta[0] - eta[1]), angle)


def turning_with_mass(pt, eta, phi, angle):
    """A twist of jets 1 and 3, whose sign turns at the median mass of jets 2 and 3 for each |α|."""
    mass = pt[1] * pt[2] * (np.cosh(eta[1] - eta[2]) - np.cos(phi[1] - phi[2]))
    return np.sin(phi[2]) * np.tanh(eta[2] - eta[0]) * halves(mass, angle)


def middle_band(pt, eta, phi, angle):
    """α leans one way in the middle half of the second jet's pT, and the other way outside it."""
    return np.tanh(2 * angle) * halves(np.abs(np.log(pt[1] / np.median(pt[1]))), angle)


TUNED_ON = (
    *(forward_corner, massive_corner, boosted_corner, fourth_jet),
    *(hidden_from_alpha, turning_with_energy, turning_with_rapidity, chequered),
)
UNSEEN = (
    *(collinear_corner, energetic_corner, round_corner),
    *(fourth_jet_plane, softest_three, fourth_jet_harmonic),
    *(turning_with_mass, middle_band),
)
ASYMMETRIES = {f.__name__: f for f in (*UNSEEN, *TUNED_ON)}


def with_fourth_jets(events, rng):
    size = len(events)
    pt, eta, phi = (events.jets.padded(name, 4) for name in ("pt", "eta", "phi"))
    pt *= rng.lognormal(0, 0.06, pt.shape)
    pt[:, 3] = (30 + rng.exponential(50, size)) * (rng.random(size) < 0.5)
    eta[:, 3], phi[:, 3] = rng.normal(0, 1.4, size), rng.uniform(-np.pi, np.pi, size)
    real = pt > 0
    jets = Particles(offsets_from(real.sum(axis=1)), pt[real], eta[real], phi[real], 0 * pt[real])
    return select(replace(events, jets=jets), Selection(min_pt=MIN_PT))[0]


def violate(events, shape, quality, rng):
    """The events with the asymmetry put in, and each one's true log-odds."""
    odd = shape(*(part.T for part in polar_coordinates(events)), alpha(events))
    truth = odd * np.sqrt(8 * quality / np.mean(odd**2))
    signs = np.where(rng.random(len(events)) < miss_probability(truth), -1, 1)
    jets = replace(events.jets, eta=events.jets.eta * signs[events.jets.event_index])
    return replace(events, jets=jets), truth * signs


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pool", help="events from pvstat simulate")
    parser.add_argument("--only", choices=ASYMMETRIES, nargs="+", default=ASYMMETRIES)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--quality", type=float, default=1e-3, help="the best possible Q")
    parser.add_argument("--tagger", default="nn")
    options = parser.parse_args()

    pool = open_events(options.pool).read().take(slice(options.events))
    pool = with_fourth_jets(pool, np.random.default_rng(0))
    for name in options.only:
        events, truth = violate(pool, ASYMMETRIES[name], options.quality, np.random.default_rng(1))
        start = time.process_time()
        result = pvstat.search(events, tagger=options.tagger, min_pt=MIN_PT, jobs=1)
        seconds = time.process_time() - start
        found, best = result.tagger.log_likelihood_ratio, log_ratio(truth).sum()
        plain = pvstat.search(events, tagger="alpha", min_pt=MIN_PT, jobs=1)
        print(
            f"{name:18} N·Q {found:.0f} of {best:.0f} ({found / best:.0%})  "
            f"{result.significance:.1f}σ  with α {plain.significance:.1f}σ  CPU {seconds:.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
