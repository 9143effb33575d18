import numpy as np
import pytest
from bump_samples import EDGES, draw, peak, smooth

from pvstat.histograms.spectrum import Spectrum
from pvstat.resonance.inject import inject


@pytest.mark.parametrize(
    ("events", "mass", "width", "size"),
    [(1e5, 2000, 0.03, 300), (1e5, 2500, 0.15, 1500), (3e3, 4500, 0.03, 8)],
)
def test_a_true_signal_is_fitted_back_and_seldom_excluded(events, mass, width, size):
    result = inject((smooth(events), EDGES), gaussian=width, masses=mass, sizes=size, toys=400)
    (point,) = result.points
    assert result.truth == "spectrum"
    assert point.signal == pytest.approx(size, rel=0.01)
    assert point.excluded <= 0.05 + 2 * np.sqrt(0.05 / result.toys)
    assert abs(point.mean_pull) < 0.35
    assert 0.8 < point.pull_width < 1.3


def test_a_hidden_peak_is_the_spurious_signal_and_weights_give_its_error():
    expected = smooth(1e5) + peak(30, 2500, 0.03)
    simulated = Spectrum(
        low=EDGES[:-1], high=EDGES[1:], counts=expected, variances=expected / 25, weighted=True
    )
    (point,) = inject(simulated, gaussian=0.03, masses=2500, sizes=0, toys=0).points
    assert point.signal == pytest.approx(30, rel=0.01)
    assert point.simulation_error == pytest.approx(point.signal_error / 5, rel=0.03)


def test_counts_are_smoothed_first_and_the_threads_change_nothing():
    one, two = (
        inject(draw(smooth(1e5)), gaussian=0.02, masses=2000, toys=10, jobs=jobs) for jobs in (1, 2)
    )
    assert one == two
    assert one.truth == "fit"
    assert [round(point.signal / one.points[0].signal_error) for point in one.points] == [0, 2, 5]
    assert "Mean pull" in str(one)
