"""Small random events, as records and as the columns of a file."""

import awkward as ak
import numpy as np
from hypothesis import strategies as st

from pvstat.events.particles import KINEMATICS, Particles, offsets_from
from pvstat.events.record import Events
from pvstat.events.selection import Selection, select

LOOSE = Selection(min_jets=1, min_pt=30)


def particles_of(rows):
    """Particles from a list, for each event, of (pT, η, φ, mass)."""
    flat = np.array([jet for row in rows for jet in row], dtype=float).reshape(-1, 4)
    return Particles(offsets_from(np.array([len(row) for row in rows])), *flat.T.copy())


def events_of(rows, **more):
    return Events(jets=particles_of(rows), weights=np.ones(len(rows)), **more)


def selected(rows):
    return select(events_of(rows), LOOSE)[0]


def random_jets(events=60, seed=0, most=5):
    """Jagged pt, eta, phi and mass."""
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, most + 1, events)
    total = counts.sum()
    flat = {
        "pt": rng.uniform(20, 500, total),
        "eta": rng.uniform(-3.5, 3.5, total),
        "phi": rng.uniform(-3.1, 3.1, total),
        "mass": rng.uniform(5, 20, total),
    }
    return ak.unflatten(ak.zip(flat), counts)


def cartesian(jets):
    px, py, pz = jets.pt * np.cos(jets.phi), jets.pt * np.sin(jets.phi), jets.pt * np.sinh(jets.eta)
    return {"px": px, "py": py, "pz": pz, "e": np.sqrt(px**2 + py**2 + pz**2 + jets.mass**2)}


def padded(values, filler, width=5):
    return ak.to_numpy(ak.fill_none(ak.pad_none(values, width, clip=True), filler))


def assert_jets(particles, jets, rtol=1e-8):
    assert particles.counts.tolist() == ak.num(jets).tolist()
    for name in KINEMATICS:
        np.testing.assert_allclose(getattr(particles, name), ak.flatten(jets[name]), rtol=rtol)


def assert_same(first, second):
    for name in ("offsets", *KINEMATICS):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


def _rows(jet):
    return st.lists(st.lists(jet, min_size=0, max_size=6), min_size=1, max_size=8)


# Few distinct values, so that ties, zeros, cuts and bin edges are hit all the time.
awkward_rows = _rows(
    st.tuples(
        st.sampled_from([30.0, 100.0, 100.0, 250.0]),
        st.sampled_from([0.0, -0.0, 0.2, -0.2, 0.6, -0.6, 2.8, -2.8, 3.2, -3.2, 1e-300]),
        st.sampled_from([0.0, np.pi, -np.pi, np.pi / 16, -np.pi / 2, 3.1416, 6.0, 1e-20, 40.0])
        | st.floats(-np.pi, np.pi),
        st.sampled_from([0.0, 10.0]),
    )
)


@st.composite
def tied_rows(draw):
    """Tied pT and |η|, with azimuths in general position."""
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    return [
        [(rng.choice([100, 250]), rng.choice([-1, 0, 1]), rng.uniform(-3, 3), 0) for _ in range(5)]
        for _ in range(20)
    ]
