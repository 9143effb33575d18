"""`pvstat.limit`: CLs limits on the parameter of interest of a workspace."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from itertools import pairwise
from typing import Annotated, Any

import numpy as np

from pvstat._core.errors import PvstatError
from pvstat._core.options import Option, takes
from pvstat.inference.cls import BANDS, AsymptoticCls, ClsCurve, curve_limits
from pvstat.inference.diagnostics.results import LimitResult, Limits
from pvstat.inference.diagnostics.validity import (
    check_signal_is_a_prediction,
    template_is_meaningful,
    valid_solution,
)
from pvstat.inference.fit import FitOptions
from pvstat.inference.likelihood.minimise import Minimum, expected_counts, minimise_from, predict
from pvstat.inference.likelihood.model import Data
from pvstat.inference.likelihood.profile import Profile
from pvstat.inference.pvalues.calibration import counting_biases, lopsided_biases
from pvstat.inference.pvalues.null import null_distribution
from pvstat.inference.significance import log_chi2_tail
from pvstat.inference.solution import Solution

MAX_ASYMPTOTIC_BIAS = 0.025
"""In σ. It is that of counting 400 events, and moves a 5% tail by 0.26% at most."""

_MAX_LOPSIDED_BIAS = 0.25
_NOTABLE_BIAS = 0.1
_CURVE_POINTS = 25
_POOR_FIT = 0.0027
_FEWEST_TOYS, _MOST_TOYS, _TOY_OPERATIONS = 2000, 40_000, 2e8
_MAX_LIMIT_TOYS = 10**6
_SUBSAMPLES = 8


@dataclass(frozen=True)
class LimitOptions(FitOptions):
    _: KW_ONLY
    confidence_level: Annotated[
        float,
        Option(
            "The confidence level, as a fraction.",
            least=0.5,
            most=0.999999,
            flags=("--confidence-level", "--cl"),
        ),
    ] = 0.95
    toys: Annotated[
        int | None,
        Option(
            "Take the limits from this many toys. By default, toys or an exact sum are used only "
            "where the counts are too low for the asymptotic formulae.",
            "N",
            least=100,
            most=_MAX_LIMIT_TOYS,
        ),
    ] = None


@takes(LimitOptions)
def limit(options: LimitOptions) -> LimitResult:
    """Set observed and expected upper limits on the parameter of interest.

    A signal μ is excluded where CLs = P(q̃ ≥ observed | μ) / P(q̃ ≥ observed | 0) is below one
    minus the confidence level. The statistic q̃ and its asymptotic distributions are those of
    Cowan, Cranmer, Gross and Vitells (arXiv:1007.1727).

    Returns:
        The observed limit, the five expected ones, and the CLs curve.

    Examples:
        >>> workspace = pvstat.build(([5000, 5000], [-1, 0, 1]))
        >>> round(pvstat.limit(workspace).observed_asymmetry, 4)
        0.0196
    """
    workspace = options.read()
    check_signal_is_a_prediction(workspace)
    solution = valid_solution(workspace)
    problem, left_over = solution.problem, solution.free_q - solution.poi_q
    positive = _Side(workspace.source, solution, 1, options)
    negative = _Side(workspace.source, solution, -1, options) if problem.two_sided else None
    limits, curve = positive.limits()
    return LimitResult(
        **vars(limits),
        poi=problem.model.names[problem.poi],
        confidence_level=options.confidence_level,
        negative=negative.limits()[0] if negative else None,
        meaningful=template_is_meaningful(workspace, solution),
        template_fits=log_chi2_tail(left_over, problem.free_ndf - 1) > math.log(_POOR_FIT),
        few_events=positive.bias > _NOTABLE_BIAS,
        curve=curve or positive.asymptotic_curve(),
    )


class _Side:
    """The limits on a signal of one sign."""

    def __init__(self, source: str, solution: Solution, sign: int, options: LimitOptions) -> None:
        self.problem, self.sign, self.options = solution.problem, sign, options
        self.solution = solution
        self.level = 1 - options.confidence_level
        model, poi = self.problem.model, self.problem.poi
        # A mirrored workspace's bounds keep its yields positive; others' only guide a minimiser.
        bound = self.problem.best.bounds[int(sign > 0), poi]
        self.end = float(abs(bound)) if self.problem.pairs else math.inf
        ends = sorted((0.0, sign * self.end))
        allowed = self.problem.best.limiting(poi, *ends)
        starts = np.array([solution.null.x, solution.best.x])
        best = minimise_from(model, allowed, model.observed, starts)
        self.observed = Profile(source, model, allowed, model.observed, best, poi)
        # The Asimov fits are pyhf's, so that expected limits can be compared with published ones.
        bounded = solution.as_pyhf or solution
        truth, allowed = bounded.null.x, bounded.problem.best.limiting(poi, *ends)
        data = Data(expected_counts(model, truth, model.observed.counts), truth * model.aux_scale)
        asimov = Profile(source, model, allowed, data, Minimum(truth, 0.0, True), poi)
        self.asymptotic = AsymptoticCls(
            lambda size: self.observed.q(sign * size),
            lambda size: asimov.q(sign * size),
            best=float(abs(best.x[poi])),
            guess=min(2 * solution.poi_error, 10 * model.terms.unit[poi], self.end),
            end=self.end,
        )
        self.sizes = self.asymptotic.limits(self.level)
        self.found = [size for size in self.sizes if size is not None]
        tightest = self.observed.fit_at(sign * min(self.found, default=self.asymptotic.guess))
        undiluted, self.bias = counting_biases(
            null_distribution(self.problem, tightest.x, predict(model, tightest.x).expected)
        )
        is_lopsided = abs(lopsided_biases(solution).sum()) > _MAX_LOPSIDED_BIAS
        self.needs_toys = options.toys or self.bias > MAX_ASYMPTOTIC_BIAS or is_lopsided
        self.tries_sum = undiluted > MAX_ASYMPTOTIC_BIAS

    def limits(self) -> tuple[Limits, ClsCurve | None]:
        """The limits and, unless they are asymptotic, the curve that they were read from."""
        asymptotic = self._record(self.sizes, method="asymptotic"), None
        if self.options.asymptotic or not (self.needs_toys or self.tries_sum) or not self.bias:
            return asymptotic
        nodes = self._nodes()
        for _ in range(10):
            if (found := self._low_count_curve(np.array(nodes))) is None:
                return asymptotic
            curve, fields = found
            sizes = curve_limits(curve, self.level)
            if None not in sizes or nodes[-1] == self.end or not self.found:
                return self._record(sizes, **fields), curve
            nodes += sorted({min(factor * nodes[-1], self.end) for factor in (1.5, 2.5)})
        raise PvstatError(f"{self.observed.source}: toys exclude no signal; check its systematics")

    def asymptotic_curve(self) -> ClsCurve:
        last = min(1.2 * max(self.found, default=self.asymptotic.guess), self.end)
        return self.asymptotic.curve(np.union1d(np.linspace(0, last, _CURVE_POINTS), self.found))

    def _nodes(self) -> list[float]:
        """Signals about 1σ apart, around the asymptotic limits."""
        cls, level = self.asymptotic, self.level
        margins = [cls.observed_limit(level / 30), cls.observed_limit(math.sqrt(level))]
        sizes = [*self.sizes, *margins, cls.expected_limit(level / 10, BANDS[-1])]
        farthest = self.end if self.end < math.inf else 10 * max(self.found, default=cls.guess)
        nodes = [0.0, *sorted(farthest if size is None else size for size in sizes), math.inf]
        return [node for node, following in pairwise(nodes) if following > node * (1 + 1e-5)]

    def _low_count_curve(self, nodes: np.ndarray) -> tuple[ClsCurve, dict[str, Any]] | None:
        """None if the outcomes are too many to sum, and toys would not repay their noise."""
        from pvstat.inference.diagnostics.low_counts import SignalRange, measures_systematics

        options, model = self.options, self.problem.model
        fits = np.array([self.observed.fit_at(self.sign * size).x for size in nodes])
        frequentist = measures_systematics(self.solution)
        signals = SignalRange(self.problem, self.observed.hypothesis, nodes, fits, frequentist)
        rng = np.random.default_rng(options.seed)
        fields: dict[str, Any] = {"method": "exact"}
        if options.toys or (ensemble := signals.exact(rng)) is None:
            if not self.needs_toys:
                return None
            affordable = np.clip(_TOY_OPERATIONS / model.operations, _FEWEST_TOYS, _MOST_TOYS)
            toys = options.toys or int(round(affordable, -3))
            ensemble = signals.toys(toys, rng, options.jobs)
            parts = (signals.curve(ensemble, np.s_[i::_SUBSAMPLES]) for i in range(_SUBSAMPLES))
            spread = np.array([curve_limits(part, self.level)[0] for part in parts], dtype=float)
            fields = {"method": "toys", "toys": toys, "failed_toys": int(ensemble.failed.sum())}
            fields["observed_error"] = float(spread.std(ddof=1) / math.sqrt(_SUBSAMPLES))
        curve = signals.curve(ensemble)
        if not model.has_whole_counts:  # between whole numbers, the toys' CLs can be too small
            asymptotic = np.exp([self.asymptotic.observed_log_cls(s) for s in curve.values])
            curve = replace(curve, observed=np.maximum(curve.observed, asymptotic))
        return curve, fields

    def _record(self, sizes: list[float | None], **fields: Any) -> Limits:
        def times(factor: float) -> list[float | None]:
            return [None if size is None else self.sign * size * factor for size in sizes]

        if self.problem.pairs:
            observed, *expected = times(self.problem.asymmetry_per_mu)
            fields |= {"observed_asymmetry": observed, "expected_asymmetry": tuple(expected)}
        observed, *expected = times(1.0)
        return Limits(observed=observed, expected=tuple(expected), **fields)
