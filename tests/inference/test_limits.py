import numpy as np
import pytest
from scipy import optimize, stats
from workspace_makers import add_rate, counting_experiment, mirrored, modifier, rate

import pvstat
from pvstat.inference.roots import first_crossing


def solve_cls(tail, end):
    """The signal at which tail(signal) / tail(0) is 5%."""
    return optimize.brentq(lambda signal: tail(signal) / tail(0) - 0.05, 0, end)


def poisson_limit(observed, background):
    return solve_cls(lambda signal: stats.poisson.cdf(observed, signal + background), 300)


@pytest.mark.parametrize(
    ("observed", "background"), [(0, 0.1), (0, 0), (1, 0.1), (3, 3), (0, 30), (100, 1), (90, 100)]
)
def test_low_counts_get_the_poisson_limits(observed, background):
    result = pvstat.limit(counting_experiment(observed, background))
    assert result.method == "exact"
    assert result.observed == pytest.approx(poisson_limit(observed, background), rel=1e-4)
    quantiles = stats.poisson.ppf(stats.norm.cdf([-2, -1, 0, 1, 2]), background)
    expected = [poisson_limit(count, background) for count in quantiles]
    assert result.expected == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("observed", "background"), [(2, 0.5), (0, 30), (25, 20)])
def test_toys_give_the_poisson_limit_even_in_a_deep_deficit(observed, background):
    result = pvstat.limit(counting_experiment(observed, background), toys=8000, jobs=1)
    assert (result.method, result.toys, result.failed_toys) == ("toys", 8000, 0)
    assert result.observed == pytest.approx(poisson_limit(observed, background), rel=0.03)
    assert result.observed_error < 0.02 * result.observed


def test_bins_of_equal_purity_give_the_limit_of_their_sum():
    spec = counting_experiment([1, 0, 2, 0, 1, 0], [0.5] * 6, signal=[1 / 6] * 6)
    result = pvstat.limit(spec, jobs=1)
    assert result.method == "toys"
    assert result.observed == pytest.approx(poisson_limit(4, 3), rel=0.015)


@pytest.mark.parametrize("size", [1e-4, 0.3])
@pytest.mark.parametrize("toys", [None, 8000])
def test_systematics_give_the_limit_of_cousins_and_highland(size, toys):
    pulls, weights = np.polynomial.hermite_e.hermegauss(30)
    factors = (1 + size) ** pulls

    def tail(signal):
        return weights @ stats.poisson.cdf(2, signal * factors[:, None] + 3 * factors) @ weights

    spec = counting_experiment(2, 3, rate("b", size), on_signal=[rate("s", size)])
    found = pvstat.limit(spec, toys=toys, jobs=1).observed
    assert found == pytest.approx(solve_cls(tail, 50), rel=0.03 if toys else 0.01)


def test_a_systematic_that_the_data_measure_gives_the_limit_of_a_free_factor():
    def limit(on_background):
        spec = counting_experiment([3, 60], [2, 60], on_background, signal=[1, 0])
        return pvstat.limit(spec, toys=4000, jobs=1).observed

    loose = modifier("b", "histosys", {"hi_data": [8, 240], "lo_data": [-4, -120]})
    assert limit(loose) == pytest.approx(limit(modifier("b", "normfactor", None)), rel=0.03)


def lhc_toy_cls(signal, observed, background, size, rng, toys=8000):
    """CLs of a signal bin and a control bin that share a log-normal factor, fitted on a grid."""
    pulls = np.linspace(-5, 6, 441)
    in_signal, in_control = np.outer(background, (1 + size) ** pulls)

    def cost(data, mu):
        n, control, aux = (column[:, None] for column in data)
        mean = np.maximum(n, in_signal) if mu is None else mu + in_signal
        poisson = mean - n * np.log(mean) + in_control - control * np.log(in_control)
        return poisson + (pulls - aux) ** 2 / 2

    def q(data):
        free = cost(data, None)
        is_above = data[0] - in_signal[free.argmin(axis=1)] > signal
        return np.where(is_above, 0, 2 * (cost(data, signal).min(axis=1) - free.min(axis=1)))

    def tail(mu):
        at = cost(data, mu).argmin()
        counts = rng.poisson([[mu + in_signal[at]], [in_control[at]]], (2, toys))
        return np.mean(q([*counts, rng.normal(pulls[at], 1, toys)]) >= q(data))

    data = np.array([[*observed, 0.0]]).T
    return tail(signal) / tail(0.0)


@pytest.mark.parametrize("control", [30, 90])
def test_a_measured_systematic_gives_the_limit_of_frequentist_toys(control):
    spec = counting_experiment([7, control], [5, 50], rate("b", 0.3), signal=[1, 0])
    result = pvstat.limit(spec, jobs=1)
    cls = lhc_toy_cls(result.observed, [7, control], [5, 50], 0.3, np.random.default_rng(0))
    assert cls == pytest.approx(0.05, abs=0.008)
    # The expected limits follow the background that the control bin measures.
    median = pvstat.limit(spec, asymptotic=True).expected[2]
    assert result.expected[2] == pytest.approx(median, rel=0.03)


@pytest.mark.parametrize("kind", ["staterror", "shapesys"])
def test_frequentist_toys_tend_to_the_asymptotic_limits(kind):
    errors = modifier("stat", kind, [25, 20])
    spec = counting_experiment([380, 4400], [300, 4000], rate("b", 0.2), errors, signal=[1, 0])
    toys, formulae = pvstat.limit(spec, toys=20_000, jobs=1), pvstat.limit(spec, asymptotic=True)
    assert toys.observed == pytest.approx(formulae.observed, rel=0.02)
    assert toys.expected == pytest.approx(formulae.expected, rel=0.07)


@pytest.mark.parametrize("observed", [0, 1, 4])
def test_an_empty_control_bin_gives_the_poisson_limit_with_no_background(observed):
    spec = counting_experiment([observed, 0], [1, 9], modifier("b", "normfactor"), signal=[1, 0])
    assert pvstat.limit(spec).observed == pytest.approx(poisson_limit(observed, 0), rel=0.01)


@pytest.mark.parametrize(("observed", "ratio"), [([10, 2], 3), ([6, 2], 10)])
def test_expected_limits_are_in_order_beside_a_sparse_control_bin(observed, ratio):
    spec = counting_experiment(observed, [1, ratio], modifier("b", "normfactor"), signal=[1, 0])
    assert np.all(np.diff(pvstat.limit(spec).expected) >= 0)


@pytest.mark.parametrize("options", [{"jobs": 0}, {"jobs": "1"}, {"measurement": 0}])
def test_a_bad_option_is_refused_even_where_no_toys_run(options):
    with pytest.raises(pvstat.PvstatError, match=next(iter(options))):
        pvstat.limit(counting_experiment(3, 3), **options)


def test_a_shapesys_gives_the_negative_binomial_limit():
    def tail(signal):  # the constraint is a count of 4, scaled by 3/4
        return stats.nbinom.pmf(range(4), 4, 4 / 7) @ stats.poisson.cdf(3 - np.arange(4), signal)

    spec = counting_experiment(3, 3, modifier("stat", "shapesys", [1.5]))
    assert pvstat.limit(spec).observed == pytest.approx(solve_cls(tail, 50), rel=2e-3)


@pytest.mark.parametrize(("plus", "minus"), [(42, 19), (0, 12), (9, 11)])
def test_a_sparse_pair_gets_the_binomial_limits(plus, minus):
    def limit(count):
        return solve_cls(lambda a: stats.binom.cdf(count, plus + minus, (1 + a) / 2), 1)

    result = pvstat.limit(mirrored([plus], [minus]))
    assert result.observed_asymmetry == pytest.approx(limit(plus), rel=1e-3)
    if plus:
        assert result.negative.observed_asymmetry == pytest.approx(-limit(minus), rel=1e-3)
    else:
        assert result.negative.observed is None


@pytest.mark.parametrize(("background", "size"), [(0.1, 0.3), (3, 0.3), (8, 0)])
def test_no_signal_is_excluded_more_than_one_time_in_twenty(background, size):
    counts, modifiers = np.arange(14), [rate("b", size)] if size else []
    specs = [counting_experiment(count, background, *modifiers) for count in counts]
    pulls, weights = np.polynomial.hermite_e.hermegauss(20)
    true_backgrounds, worst = background * (1 + size) ** pulls[:, None], {}
    for asymptotic in (False, True):
        limits = [pvstat.limit(spec, asymptotic=asymptotic).observed for spec in specs]
        # The chance peaks at a signal just above each count's limit.
        chances = stats.poisson.cdf(counts, np.multiply(limits, 1.001) + true_backgrounds)
        worst[asymptotic] = np.average(chances, axis=0, weights=weights).max()
    assert worst[False] <= 0.05 < worst[True]


def test_counts_between_whole_numbers_never_beat_the_asymptotic_limit():
    spec = counting_experiment(0.9, 0.9)
    asymptotic = pvstat.limit(spec, asymptotic=True).observed
    assert asymptotic > poisson_limit(0, 0.9)
    assert pvstat.limit(spec).observed == pytest.approx(asymptotic, rel=1e-3)


def test_toy_limits_depend_on_the_seed_and_not_on_the_cores():
    spec = mirrored([5, 9, 20], [4, 7, 22], one_sided=True)
    add_rate(spec, "rate", (0.9, 1.1))
    one, two = (pvstat.limit(spec, toys=6000, jobs=jobs).to_dict() for jobs in (1, 2))
    assert one == two
    assert one["observed"] != pvstat.limit(spec, toys=6000, seed=1).observed


@pytest.mark.parametrize("name", ["limit", "expect"])
def test_the_window_of_a_bump_hunt_is_refused(name):
    spec = counting_experiment(30, 12, signal=18)
    spec["measurements"][0]["name"] = "local_significance_only"  # as every release has named it
    assert pvstat.fit(spec).valid
    with pytest.raises(pvstat.InputError, match=r"best window of a bump hunt.*pvstat exclude"):
        getattr(pvstat, name)(spec)


@pytest.mark.parametrize("step", [1e-3, 1, 1e3])
@pytest.mark.parametrize(
    "function",
    [
        np.log,
        lambda x: x**9 - 1,
        lambda x: x - 1 if x < 1.001 else np.inf,
        lambda x: np.cbrt(x - 1),
    ],
)
def test_the_root_finder_copes_with_any_rising_function(function, step):
    assert first_crossing(function, 0.01, step, np.inf, 1e-10) == pytest.approx(1, abs=1e-5)
    assert first_crossing(function, 0.01, step, 0.9) is None


def test_no_events_beside_a_control_bin_give_the_poisson_limit():
    """The two tightest expected limits are then equal, and each must still be found."""
    spec = counting_experiment([0, 400], [1, 400], rate("background", 0.3), signal=[1, 0])
    result = pvstat.limit(spec, jobs=1)
    assert [result.observed, *result.expected[:2]] == pytest.approx(3 * [-np.log(0.05)], rel=0.01)
