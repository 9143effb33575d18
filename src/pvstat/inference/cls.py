"""CLs upper limits on a signal s ≥ 0, for any likelihood.

CLs(s) = P(q̃ ≥ observed | s) / P(q̃ ≥ observed | 0), with the test statistic q̃ of arXiv:1007.1727.
`AsymptoticCls` needs only the profile likelihood. Where counts are low, `ensemble_curve` takes
toys or a list of all outcomes, and `curve_limits` reads the limits off that curve.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from pvstat._core.records import Record
from pvstat.inference.roots import first_crossing
from pvstat.inference.significance import log_p_of

BANDS = (2.0, 1.0, 0.0, -1.0, -2.0)
"""How many σ the data fall short of the background, from the tightest limit to the loosest."""

_CERTAIN = 1e3
"""In σ: what stands for a signal that makes the data impossible."""
_TIE = 1e-5
"""Values of q this close are equal, but for the tolerance of their fits."""
_LOG_BANDS = [log_p_of(band) for band in BANDS]
_LOG_SHARES = np.union1d(np.log(np.linspace(0.0025, 0.9975, 200)), _LOG_BANDS)
"""ln of the quantiles of the background's data sets at which CLs is found."""
_BAND_RANKS = np.searchsorted(_LOG_SHARES, _LOG_BANDS)


@dataclass(frozen=True, kw_only=True)
class ClsCurve(Record):
    """CLs against the size of the signal."""

    values: np.ndarray
    """The sizes of the signal, in rising order."""
    observed: np.ndarray
    """The observed CLs at each."""
    expected: np.ndarray
    """CLs with no signal, with a row for each of −2σ, −1σ, the median, +1σ and +2σ."""


class AsymptoticCls:
    """CLs from the asymptotic distributions of q̃.

    Args:
        observed_q: −2 Δ ln L of the data at a signal, from the best fit with a signal of 0 or more.
        asimov_q: the same for the Asimov data of the background-only fit.
        best: the signal of that best fit.
        guess: roughly the distance from `best` to the limit, such as twice the signal's error.
        end: the largest signal that is allowed.

    Examples:
        >>> unit_gaussian = AsymptoticCls(lambda s: s * s, lambda s: s * s, best=0.0, guess=1.0)
        >>> [round(limit, 2) for limit in unit_gaussian.limits(0.05)]
        [1.96, 1.05, 1.41, 1.96, 2.73, 3.66]
    """

    def __init__(
        self,
        observed_q: Callable[[float], float],
        asimov_q: Callable[[float], float],
        best: float,
        guess: float,
        end: float = math.inf,
    ) -> None:
        self.best, self.guess, self.end = best, guess, end
        self._distance = cache(lambda s: min(math.sqrt(observed_q(s)), _CERTAIN) if s > best else 0)
        self._separation = cache(lambda s: min(math.sqrt(asimov_q(s)), _CERTAIN) if s else 0)

    def observed_log_cls(self, signal: float) -> float:
        distance, separation = self._distance(signal), self._separation(signal)
        if separation < 1e-6:
            return 0.0
        if distance <= separation:
            return _log_cls(distance - separation, separation)
        return _log_cls((distance**2 - separation**2) / (2 * separation), separation)

    def observed_limit(self, level: float) -> float | None:
        """The signal at which CLs falls to `level`, or None if it never does."""

        def gap(signal: float) -> float:  # a square root makes it nearly linear
            return math.sqrt(-self.observed_log_cls(signal)) - math.sqrt(-math.log(level))

        start = self.best if gap(self.best) < 0 else 0.0
        return first_crossing(gap, start, self.guess, self.end)

    def expected_limit(self, level: float, shortfall: float) -> float | None:
        """The limit from data that lie `shortfall` σ below the background."""
        needed = -NormalDist().inv_cdf(level * NormalDist().cdf(-shortfall)) - shortfall
        return first_crossing(lambda s: self._separation(s) - needed, 0.0, self.guess, self.end)

    def limits(self, level: float) -> list[float | None]:
        """The observed limit, and then the five expected ones."""
        return [self.observed_limit(level), *(self.expected_limit(level, band) for band in BANDS)]

    def curve(self, signals: np.ndarray) -> ClsCurve:
        values = signals.tolist()
        return ClsCurve(
            values=signals,
            observed=np.exp([self.observed_log_cls(s) for s in values]),
            expected=np.exp([[_log_cls(n, self._separation(s)) for s in values] for n in BANDS]),
        )


def _log_cls(shortfall: float, separation: float) -> float:
    return min(log_p_of(shortfall + separation) - log_p_of(shortfall), 0.0)


def ensemble_cls(
    observed_q: float, q: np.ndarray, log_signal: np.ndarray, log_background: np.ndarray
) -> np.ndarray:
    """The observed CLs and the five expected ones, at one signal, from weighted data sets.

    Data sets that tie with the observed one count as exceeding it.

    Args:
        observed_q: the test statistic of the data.
        q: the test statistic of each toy or outcome.
        log_signal: ln of the probability, or importance weight, of each if the signal is there.
            With separate toys for the two hypotheses, it is −ln N for one set, −∞ for the other.
        log_background: the same if the signal is not there.
    """
    order = np.argsort(-q)
    tails = [_log_cumsum(weights[order]) for weights in (log_signal, log_background)]
    quantiles = np.searchsorted(tails[1], tails[1][-1] + _LOG_SHARES)
    # Counts that are not whole numbers can lie beyond every outcome.
    levels = np.append(min(observed_q, q[order[0]]), q[order[quantiles]])
    last = np.searchsorted(-q[order], _TIE * (1 + 1e-4 * abs(levels)) - levels) - 1
    with np.errstate(invalid="ignore"):
        cls = np.exp(np.fmin(tails[0][last] - tails[1][last], 0.0))
    # With nuisance parameters CLs need not rise as q falls, so the bands are quantiles of CLs.
    return np.append(cls[0], np.sort(cls[1:])[_BAND_RANKS])


def _log_cumsum(logs: np.ndarray) -> np.ndarray:
    if logs.min() < logs.max() - 700 or not np.isfinite(logs[0]):  # a term would underflow
        return np.logaddexp.accumulate(logs)
    return np.log(np.cumsum(np.exp(logs - logs.max()))) + logs.max()


def ensemble_curve(signals: np.ndarray, rows: Iterable[np.ndarray]) -> ClsCurve:
    """The curve whose value at each signal is a result of `ensemble_cls`."""
    observed, *expected = np.transpose(list(rows))
    return ClsCurve(values=signals, observed=observed, expected=np.array(expected))


def curve_limits(curve: ClsCurve, level: float) -> list[float | None]:
    """The observed limit and the five expected ones: where CLs last falls to `level`.

    A limit is None if CLs is still above `level` at the curve's end.
    """
    from scipy.interpolate import PchipInterpolator, PPoly

    gaps = np.log(np.maximum([curve.observed, *curve.expected], 1e-300) / level)
    cubics = np.moveaxis(PchipInterpolator(curve.values, gaps.T).c, -1, 0)
    # One at a time: SciPy drops a root that equals the last one of the curve before.
    crossings = (PPoly(own, curve.values).roots(extrapolate=False) for own in cubics)
    return [
        float(np.nanmax(roots)) if gap[-1] <= 0 and len(roots) else None
        for gap, roots in zip(gaps, crossings, strict=True)
    ]
