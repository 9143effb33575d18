"""Files that earlier releases wrote must still open."""

import numpy as np
import pytest

from pvstat.events.read import CONTENT, open_events


@pytest.mark.parametrize("suffix", ["root", "parquet", "h5", "lhe"])
def test_partons_of_version_1(repository, suffix):
    path = repository / "tests" / "stored" / f"partons_v1.{suffix}"
    first_extras = {"log_odds": 0.00448339, "log_odds_flavour": 0.648684, "theta": 2.094395}
    events = open_events(path, content=CONTENT, extras=list(first_extras)).read()
    jets = events.jets
    assert (jets.counts.tolist(), events.sqrt_s) == ([3] * 4, 13_000)
    first = [jets.pt[0], jets.eta[0], jets.phi[0], *(events.extras[n][0] for n in first_extras)]
    np.testing.assert_allclose(first, [537.764, -2.11452, 0.188175, *first_extras.values()], 1e-5)
    assert jets.columns["flavour"][6:9].tolist() == [2, 2, -2]
    assert jets.columns["helicity"][:3].tolist() == [1, -1, 1]


def test_reco_of_version_1(repository):
    path = repository / "tests" / "stored" / "reco_v1.root"
    events = open_events(path, content=["images"], extras=["parton_log_odds"]).read()
    assert events.jets.counts.tolist() == [3, 6]
    np.testing.assert_allclose(events.images.sum((1, 2)), [1150.248, 1311.714], 1e-5)
    np.testing.assert_allclose(events.extras["parton_log_odds"], [-0.0138, -0.101], 5e-3)
