"""`pvstat.exclude`: fits and upper limits for resonances, against their mass."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pvstat._core.errors import spell
from pvstat._core.options import takes
from pvstat._core.progress import show_progress, track
from pvstat.histograms.spectrum import Spectrum
from pvstat.inference.significance import log_p_of
from pvstat.resonance.backgrounds.description import describe_background
from pvstat.resonance.backgrounds.model import BackgroundModel, Explanation
from pvstat.resonance.bump_results import GlobalTest, LocalTest
from pvstat.resonance.channels import read_channels, units_of, usable_bins
from pvstat.resonance.limits.low_counts import upper_limits
from pvstat.resonance.limits.options import ExcludeOptions, SignalOptions
from pvstat.resonance.limits.profile import SignalFit, model_for
from pvstat.resonance.limits.results import ExcludeResult, ExclusionPoint, SignalLimit
from pvstat.resonance.limits.sidebands import beside_peak
from pvstat.resonance.limits.signals import make_signals
from pvstat.resonance.limits.workspace import point_workspace
from pvstat.resonance.windows.checks import POOR_FIT, goodness_of
from pvstat.resonance.windows.peaks import SignalBank
from pvstat.resonance.windows.procedure import NO_WINDOWS
from pvstat.resonance.windows.toys import global_test, toy_parent

_UNCONVERGED = 0.05
"""A fit is invalid if another step would promise this fall in cost."""


@takes(ExcludeOptions)
def exclude(options: ExcludeOptions) -> ExcludeResult:
    """Fit resonances to a spectrum, and set upper limits on them.

    For each signal, the limit is where CLs = P(q̃ ≥ observed | s + b) / P(q̃ ≥ observed | b) falls
    to 1 − `confidence_level`, with the q̃ of arXiv:1007.1727. The background's parameters and the
    choice of its function are profiled (arXiv:1408.6865). Where few events lie under a signal,
    toys replace the asymptotic formulae.

    Returns:
        Each signal's best fit, local p-value and limits, and the global significance of the scan.

    Examples:
        >>> import numpy as np
        >>> edges = np.geomspace(1000, 5000, 41)
        >>> counts = np.round(1e5 * -np.diff((edges / 1000) ** -5.0))
        >>> result = pvstat.exclude((counts, edges), gaussian=0.05, masses=[2000, 3000])
        >>> [round(point.observed, -1) for point in result.points]
        [120.0, 40.0]
    """
    fits, best = _fit_signals(options)
    model, spectra = best.model, best.model.spectra
    points, makers = [], {}
    with track("Setting limits", len(fits)) as advance:
        for whole, fit in zip(fits, beside_peak(fits, best, options), strict=True):
            point = _point(fit or whole, options)
            if fit is None:
                point = replace(point, observed=None)
            else:
                size = (point.observed or 0) / fit.signal.scale or fit.envelope.rough_limit
                makers[point.name] = partial(point_workspace, replace(fit.envelope), size)
            points.append(replace(point, beside_peak=fit is not whole))
            advance(1)
    explanation, signal = _explanation(best)
    goodness = goodness_of(model, explanation, signal)
    problems = [f"the fit of {f.signal.name!r} did not converge" for f in fits if _failed(f)]
    if goodness.p_value < POOR_FIT:
        problems.insert(0, _poor_fit(spectra, goodness.chi2, goodness.ndf))
    test, toys = GlobalTest(method="withheld"), 0
    if not problems:
        test, toys = _global_test(model, fits, best, options)
        local = points[fits.index(best)].local
        if test.log10_p_value is not None and test.log10_p_value < local.log10_p_value:
            # A global p cannot be below the local one, so the toys are replaced by a bound.
            log_bound = math.log(len(points)) + local.log10_p_value * math.log(10)
            test = GlobalTest.of(min(log_bound, 0.0), None, "bonferroni")
    return ExcludeResult(
        name=" + ".join(spectrum.name for spectrum in spectra),
        valid=not problems,
        units=units_of(spectra[0]),
        mass_range=(min(float(s.low[0]) for s in spectra), max(float(s.high[-1]) for s in spectra)),
        unit=options.signal_unit,
        confidence_level=options.confidence_level,
        luminosity=options.luminosity,
        experiment=options.experiment,
        points=tuple(points),
        best=best.signal.name,
        global_=test,
        toys=toys,
        background=describe_background(model, explanation, goodness, signal=signal),
        problems=tuple(problems),
        workspace_makers=makers,
    )


def limits_only(options: SignalOptions) -> tuple[SignalLimit, ...]:
    """The limits of `exclude`, without its p-values. Those that it would withhold are left out."""
    fits, best = _fit_signals(options)
    if goodness_of(best.model, *_explanation(best)).p_value < POOR_FIT:
        return ()
    usable = (fit for fit in beside_peak(fits, best, options) if fit and not _failed(fit))
    return tuple(_limit(fit, options) for fit in usable)


def _fit_signals(options: SignalOptions) -> tuple[list[SignalFit], SignalFit]:
    """The fit of each signal, and the most significant of them."""
    spectra = [s.select(usable_bins(s)) for s in read_channels(options, options.signals)]
    signals = make_signals(spectra, options)
    model = model_for(spectra, signals, options)
    fits = [SignalFit(model, signal) for signal in signals]
    return fits, max(fits, key=lambda fit: fit.discovery_q)


def _failed(fit: SignalFit) -> bool:
    return bool(fit.free.remaining[fit.chosen] > _UNCONVERGED)


def _limit(fit: SignalFit, options: SignalOptions) -> SignalLimit:
    signal, generator = fit.signal, np.random.default_rng(options.seed)
    limits = upper_limits(fit.envelope, 1 - options.confidence_level, generator)
    observed, *expected = (limit and limit * signal.scale for limit in limits)
    return SignalLimit(
        name=signal.name,
        mass=signal.mass,
        width=signal.width,
        observed=observed,
        expected=tuple(expected),
    )


def _point(fit: SignalFit, options: ExcludeOptions) -> ExclusionPoint:
    signal, envelope, chosen = fit.signal, fit.envelope, fit.chosen
    size, error = envelope.estimate()
    log_p = log_p_of(math.sqrt(fit.discovery_q))
    if envelope.has_few_events and fit.discovery_q > 1:
        with show_progress(False):
            test, _ = _global_test(fit.model, [fit], fit, replace(options, toys=None, jobs=1))
        if test.p_value_error is not None and test.log10_p_value is not None:
            log_p = test.log10_p_value * math.log(10)
    return ExclusionPoint(
        **vars(_limit(fit, options)),
        signal=size * signal.scale,
        signal_error=error * signal.scale,
        local=LocalTest.of(log_p),
        significance_on_function=math.sqrt(fit.model.null.costs[chosen] - fit.costs[chosen]),
        family=" + ".join(part.family for part in fit.model.candidates[chosen]),
        parameters=int(fit.model.functions.orders[chosen]),
        method="toys" if envelope.has_few_events else "asymptotic",
    )


def _global_test(
    model: BackgroundModel, fits: Sequence[SignalFit], best: SignalFit, options: ExcludeOptions
) -> tuple[GlobalTest, int]:
    """The toys have no signal systematics, so nor has the statistic that they are compared with."""
    plain = (replace(fit.signal, rows=fit.signal.rows[:1]) for fit in fits)
    scanned = [SignalFit(model, signal) for signal in plain] if best.signal.systematics else fits
    if not (q := max(fit.discovery_q for fit in scanned)) > 0:
        return GlobalTest.of(0.0, None, "bonferroni"), 0
    bank = SignalBank.fixed(np.array([fit.signal.template for fit in fits]))
    level = -log_p_of(math.sqrt(q))
    return global_test(
        model,
        toy_parent(model, best.chosen, model.null.best),
        bank,
        NO_WINDOWS,
        level,
        toys=options.toys,
        seed=options.seed,
        jobs=options.jobs,
    )


def _explanation(fit: SignalFit) -> tuple[Explanation, np.ndarray]:
    """The best fit with a signal of 0 or more, and that signal's events."""
    fits = fit.best_fits(fit.chosen)
    values, first = fits.values[fit.chosen], fit.model.functions.basis.shape[1]
    signal = values[-1] * fit.signal.varied(values[first : first + len(fit.signal.systematics)])
    background = fits.backgrounds[fit.chosen]
    return Explanation(
        function=fit.chosen, background=background, values=values, cost=fits.cost
    ), signal


def _poor_fit(spectra: Sequence[Spectrum], chi2: float, ndf: int) -> str:
    remedy = "or test a signal that has its shape"
    if spectra[0].background is not None:
        remedy = f"or give the {spell('background')} its errors"
    return (
        f"the background and the best signal do not describe the spectrum (χ² = {chi2:.1f} for "
        f"{ndf} degrees of freedom); find what they miss with bump, {remedy}"
    )
