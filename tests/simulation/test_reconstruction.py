from dataclasses import replace

import awkward as ak
import numpy as np
import pytest

pytest.importorskip("pythia8mc")
pytest.importorskip("fastjet")

from pvstat import simulate
from pvstat.events.images import make_images
from pvstat.events.particles import Particles
from pvstat.events.read import open_events
from pvstat.events.selection import Selection, select
from pvstat.simulation import pythia
from pvstat.simulation.chunks import RecoTask
from pvstat.simulation.partons.generate import generate_partons
from pvstat.simulation.partons.phase_space import PartonModel
from pvstat.simulation.partons.sampler import adapt
from pvstat.simulation.pythia import stable_particles
from pvstat.simulation.reconstruction import calorimeter
from pvstat.simulation.reconstruction import generate as reconstruction
from pvstat.simulation.reconstruction.calorimeter import Hits
from pvstat.simulation.reconstruction.forecast import Forecast
from pvstat.simulation.reconstruction.generate import detect, generate_reconstructed, minimum_bias
from pvstat.simulation.reconstruction.jets import count_tracks, find_jets
from pvstat.simulation.reconstruction.reweighting import relative_rates
from pvstat.simulation.reconstruction.shower import EarlyVeto


def repeated(events, *rows):
    """The same particles, given as (pT, η, φ, PDG code), in each event."""
    pt, eta, phi, code = np.tile(np.array(rows, float).T, events)
    offsets = len(rows) * np.arange(events + 1)
    return Particles(offsets, pt, eta, phi, 0 * pt, {"flavour": code.astype(int)})


@pytest.mark.parametrize("suffix", [".lhe", ".lhe.gz"])
def test_pythia_accepts_every_event_of_an_lhe_file(tmp_path, suffix):
    path = tmp_path / f"with space{suffix}"
    result = simulate(path, events=400, lambda_pv=1, rotated=True)
    generator = pythia.start(["PartonLevel:all = off"], 0, path)
    assert sum(generator.next() for _ in range(401)) == 400
    assert generator.infoPython().sigmaGen() == pytest.approx(1e-9 * result.cross_section_pb, 1e-5)


def test_the_calorimeter_commutes_with_mirrors():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.exponential(5, 900), rng.uniform(-4, 4, 900), rng.uniform(-np.pi, np.pi, 900)]
    particles = repeated(1, *np.c_[rows, rng.choice([22, 211, -13], 900)])
    deposits = Hits.of(particles).deposits()
    for name, axis in (("eta", 2), ("phi", 3)):
        mirrored = replace(particles, **{name: -getattr(particles, name)})
        np.testing.assert_array_equal(Hits.of(mirrored).deposits(), np.flip(deposits, axis))
    for by_row in (np.abs(calorimeter._ROW_ETA), calorimeter._STOCHASTIC, calorimeter._CONSTANT):
        np.testing.assert_array_equal(np.flip(by_row, -2), by_row)


@pytest.mark.parametrize(
    ("code", "eta", "stochastic", "constant"),
    [(22, 0.05, 0.101, 0.0017), (211, -0.05, 0.5205, 0.0302), (-211, 2.05, 0.706, 0.05)],
)
def test_resolution(code, eta, stochastic, constant):
    deposits = Hits.of(repeated(600, (100, eta, 1, code), (100, 1, -1, 14))).deposits()
    measured = calorimeter.measure(deposits, np.random.default_rng(1)).sum((1, 2))
    expected = 100 * np.hypot(stochastic / np.sqrt(100 * np.cosh(eta)), constant)
    assert measured.mean() == pytest.approx(100, abs=0.15 * expected)
    assert measured.std() == pytest.approx(expected, rel=0.1)


def test_even_one_chiral_collision_makes_symmetric_pile_up():
    collision = Hits.of(repeated(1, (1, 0.55, 0.05, 22), (2, 1.55, 1.03, 22)))
    hits = collision.overlay(4, 2000, np.random.default_rng(2))
    assert np.diff(hits.offsets).mean() == pytest.approx(8, rel=0.05)
    along = np.sign(hits.row[1::2] - hits.row[::2])
    around = np.sign(np.sin((hits.column[1::2] - hits.column[::2]) * np.pi / 32))
    for odd in (along, around, along * around):
        assert np.abs(odd).all()
        assert abs(odd.sum()) < 3.5 * np.sqrt(len(odd))
    assert np.bincount(hits.column).min() > 0.7 * len(hits.column) / 64


def test_tied_towers_give_jets_no_handedness():
    """A soft tower midway between two equal hard ones must join each equally often."""
    measured = np.zeros((400, 64, 64))
    measured[:, 29, 10] = measured[:, 35, 16] = 100
    measured[:, 31, 12] = measured[:, 33, 14] = measured[:, 32, 13] = 10
    towers = calorimeter.list_towers(measured, np.random.default_rng(3))
    assert not np.isin(towers.eta, calorimeter._ROW_ETA).any()
    jets = find_jets(towers, np.zeros(400), 50)
    excess = np.bincount(jets.event_index, jets.pt * np.sign(jets.eta - 0.05))
    assert abs(excess.sum()) < 3.5 * np.sqrt(excess @ excess)


def test_pile_up_fills_images_but_is_subtracted_from_jets():
    particles, rng = repeated(100, (300, 0.55, 1, 22)), np.random.default_rng(4)
    pile_up = minimum_bias(0, 200).overlay(50, 100, rng).deposits()
    forecasts = [Forecast(True, own, np.zeros((3, 0)), np.zeros(0)) for own in pile_up]
    jets, towers = detect(particles, forecasts, rng)
    assert make_images(towers).sum((1, 2)).mean() > 300 + 1500
    hard = jets.keep(jets.pt > 200)
    assert hard.pt.mean() == pytest.approx(300, abs=8)
    assert hard.columns["width"].mean() < 0.012  # it would be 0.02 without the subtraction
    assert not hard.columns["tracks"].any()


def test_noise_that_is_drawn_in_advance_is_still_independent():
    rows = [(100, 0.05, 1, 211), (30, 0.15, 1, 211), (50, 1.05, 1, 211)]
    deposits, rng = Hits.of(repeated(1000, *rows)).deposits(), np.random.default_rng(6)
    regions, pulls = np.full((1000, 64, 64), -1), rng.standard_normal(1000)
    regions[:, 32:34] = np.arange(1000)[:, None, None]
    plain, early = (
        calorimeter.measure(deposits, rng, *given).sum(2)[:, [32, 33, 42]].T
        for given in ((), (regions, pulls))
    )
    np.testing.assert_allclose(early.std(1), plain.std(1), rtol=0.1)
    np.testing.assert_allclose(np.corrcoef(early), np.eye(3), atol=0.1)
    assert np.corrcoef(early[0] + early[1], pulls)[0, 1] > 0.99


def test_substructure():
    """The jet straddles φ = π. Of the charged particles, one is too soft and one too far."""
    rows = [(100, 0.1, 3.1, 211), (100, 0.1, -3.083, 22), (0.4, 0.1, 3, 211), (9, 0.7, 3.1, -211)]
    particles, rng = repeated(400, *rows), np.random.default_rng(7)
    jets = find_jets(particles.keep(particles.pt > 1), np.zeros(400), 30)
    np.testing.assert_allclose(jets.columns["width"], 0.05, atol=1e-3)
    assert set(jets.columns["constituents"]) == {2}
    assert count_tracks(jets, particles, rng).mean() == pytest.approx(0.95, abs=0.04)


def test_weights_give_the_cross_sections_of_qcd():
    samplers = [adapt(PartonModel(1.0, False, 200.0, 3.2, partons=count)) for count in (3, 4)]
    events, total = generate_partons(samplers, 3000, np.random.default_rng(8))
    own, other = relative_rates(events, [1, 0])
    for count, generated_at_zero in ((3, 889), (4, 54.7)):
        weights = total.mean * other / own * (events.counts == count)
        error = weights.std() / len(weights) ** 0.5
        assert weights.mean() == pytest.approx(generated_at_zero, abs=4 * error)
        assert error < 0.15 * generated_at_zero


def test_merging_is_silent_and_unweights_below_its_ceiling(monkeypatch, capfd):
    weights, judge = [], EarlyVeto.doVetoPT

    def record(veto, step, event):
        weights.extend(veto.merging.getWeightCKKWL()[:1] if step else ())
        return judge(veto, step, event)

    monkeypatch.setattr(EarlyVeto, "doVetoPT", record)
    result = simulate(events=50, lambda_pv=1, level="reco", max_partons=4, reweight=1, jobs=1)
    assert capfd.readouterr() == ("", "")
    assert {0, 1} < set(weights)
    assert 1.2 < max(weights) < reconstruction.MAX_MERGING_WEIGHT
    assert result.four_parton_share == np.mean(result.sample.extras["partons"] == 4)
    assert result.four_parton_share == pytest.approx(0.38, abs=0.2)
    assert result.cross_section_pb == pytest.approx(2000, abs=4 * result.cross_section_error_pb)
    np.testing.assert_array_equal(result.sample.extras["to_lambda_1"], 1)


def test_a_failed_event_keeps_its_place():
    particle = {"id": 22, "status": 1, "p": {"px": 1.0, "py": 0.0, "pz": 0.0, "e": 1.0}}
    made = ak.Array([None, {"prt": [particle, particle | {"status": -1}]}, None])
    assert stable_particles(made).counts.tolist() == [0, 1, 0]


def test_jets_point_along_their_own_partons(monkeypatch):
    """Which shows that mirroring is undone, and that the stored truth belongs to the event."""
    made, generate = [], reconstruction.generate_partons
    monkeypatch.setattr(
        reconstruction, "generate_partons", lambda *given: made.append(generate(*given)) or made[-1]
    )
    sampler = adapt(PartonModel(1, min_pt=200, max_eta=3.2))
    events, _, tried = generate_reconstructed([sampler], 30, 0, None, np.random.default_rng(5))
    partons = made[0][0]
    assert len(made) == 1
    index = np.flatnonzero(np.isin(partons.extras["log_odds"], events.extras["parton_log_odds"]))
    assert (len(index), index[-1] + 1) == (30, tried)
    eta, phi = (events.jets.padded(name, 1).T for name in ("eta", "phi"))
    points = partons.points.take(index)
    distance = np.hypot(points.eta - eta, np.angle(np.exp(1j * (points.phi - phi)))).min(0)
    assert np.mean(distance < 0.4) > 0.75
    np.testing.assert_array_equal(events.jets.padded("flavour", 1)[:, 0] != 0, distance < 0.4)
    # The leading jet lights up its own pixels.
    row, column = ((eta[0] + 3.2) / 0.2).astype(int), ((phi[0] + np.pi) * 16 / np.pi).astype(int)
    assert np.median(events.images[np.arange(30), row, column]) > 100


def test_reco_prints_nothing_and_its_files_read_back(tmp_path, capfd):
    options = {"events": 8, "lambda_pv": 0.5, "level": "reco"}
    result = simulate(**options)
    assert capfd.readouterr() == ("", "")
    assert 0.1 < result.efficiency < 0.7
    assert select(result.sample, Selection())[1].selected == 8
    for name in ("a.root", "a.parquet", "a.h5"):
        assert simulate(tmp_path / name, **options).cross_section_pb == result.cross_section_pb
        content = ["images", "substructure"]
        back = open_events(tmp_path / name, content=content, extras=["parton_log_odds"]).read()
        for column in ("width", "tracks", "constituents"):
            expected = result.sample.jets.columns[column]
            np.testing.assert_allclose(back.jets.columns[column], expected, rtol=1e-6)
        np.testing.assert_array_equal(back.images, result.sample.images)
        np.testing.assert_allclose(back.jets.pt, result.sample.jets.pt, rtol=1e-6)


def test_the_seed_alone_fixes_reco_events(monkeypatch):
    monkeypatch.setattr(RecoTask, "size", 3)
    one, two = (simulate(events=6, lambda_pv=1, level="reco", jobs=jobs) for jobs in (1, 2))
    assert one == two
    np.testing.assert_array_equal(one.sample.images, two.sample.images)
    np.testing.assert_array_equal(one.sample.jets.pt, two.sample.jets.pt)
    assert len(np.unique(one.sample.extras["parton_log_odds"])) == 6
