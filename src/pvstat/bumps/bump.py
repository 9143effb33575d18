"""`pvstat.bump`: from one spectrum to its most significant excess."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from pvstat.bumps.family import fit_family, fixed_background
from pvstat.bumps.judging import judge
from pvstat.bumps.procedure import Procedure
from pvstat.bumps.results import Background, BumpResult, GlobalTest, LocalTest, Window
from pvstat.bumps.scan import count_windows
from pvstat.bumps.spectrum import Spectrum, ThinSpectrumError
from pvstat.bumps.toys import global_test
from pvstat.errors import InputError
from pvstat.significance import significance_of

MOST_BINS = 2000
FEWEST_FILLED_BINS = 8


def bump(
    spectrum: Any,
    *,
    widths: tuple[int, int] | None = None,
    sqrt_s: float = 13000.0,
    toys: int | None = None,
    seed: int = 0,
    jobs: int | None = 1,
) -> BumpResult:
    scanned = spectrum
    scanned = _fittable(scanned, sqrt_s) if scanned.background is None else scanned
    return _search(scanned, _checked_widths(widths, scanned), sqrt_s, toys, seed, jobs)


def _search(
    spectrum: Spectrum,
    widths: tuple[int, int],
    sqrt_s: float,
    toys: int | None,
    seed: int,
    jobs: int | None,
) -> BumpResult:
    given = spectrum.background
    null = fit_family(spectrum, sqrt_s) if given is None else fixed_background(given)
    procedure = Procedure(null=null, widths=widths)
    finding = procedure.find(spectrum.counts)
    verdict = judge(spectrum, null, finding)
    if verdict.problems:
        test, toys_run = GlobalTest(method="withheld"), 0
    else:
        test, toys_run = global_test(procedure, finding.surprise, toys=toys, seed=seed, jobs=jobs)
    window = slice(finding.first, finding.first + finding.width)
    low, high = spectrum.limits(window)
    return BumpResult(
        name=spectrum.name,
        valid=not verdict.problems,
        window=Window(
            low=low,
            high=high,
            first_bin=finding.first,
            bins=finding.width,
            observed=int(spectrum.counts[window].sum()),
            expected=float(verdict.fit.expected[window].sum()),
        ),
        local=LocalTest(
            p_value=math.exp(-finding.surprise),
            log10_p_value=-finding.surprise / math.log(10),
            significance=significance_of(-finding.surprise),
        ),
        global_=test,
        toys=toys_run,
        background=Background(
            source="fit" if given is None else "given",
            parameters=verdict.fit.parameters,
            sqrt_s=float(sqrt_s) if given is None else None,
            masked=spectrum.limits(verdict.mask) if finding.masked else None,
            goodness=verdict.goodness,
            expected=verdict.fit.expected,
        ),
        events=int(spectrum.counts.sum()),
        bins=len(spectrum),
        widths=widths,
        windows=count_windows(len(spectrum), widths),
        problems=verdict.problems,
        spectrum=spectrum,
    )


def _fittable(spectrum: Spectrum, sqrt_s: float) -> Spectrum:
    """The bins from the first event up to √s. An empty tail is information, so it stays."""
    filled = spectrum.counts > 0
    if filled.sum() < FEWEST_FILLED_BINS:
        raise ThinSpectrumError(
            f"{spectrum.name}: {filled.sum()} bins hold events, and a fit needs "
            f"{FEWEST_FILLED_BINS}; give more, or a --background"
        )
    if (bad := filled & (spectrum.low < 0)).any():
        spectrum.refuse(bad, "lies below 0, where no fit reaches; use --range or --background")
    if (bad := filled & (spectrum.low >= sqrt_s)).any():
        spectrum.refuse(
            bad, f"holds events above √s = {sqrt_s:g}; give --sqrt-s, in the unit of the edges"
        )
    return spectrum.select((np.cumsum(filled) > 0) & (spectrum.low < sqrt_s))


def _checked_widths(widths: tuple[int, int] | None, spectrum: Spectrum) -> tuple[int, int]:
    bins = len(spectrum)
    if bins > MOST_BINS:
        raise InputError(
            f"{spectrum.name}: {bins} bins, and the limit is {MOST_BINS}; use --rebin or --range"
        )
    if widths is None:
        widths = (min(2, bins), max(2, bins // 2))
    whole = np.shape(widths) == (2,) and all(isinstance(width, Integral) for width in widths)
    if not whole or not 1 <= widths[0] <= widths[1]:
        raise InputError(f"widths is {widths}; give the least and most bins, with 1 ≤ MIN ≤ MAX")
    if widths[0] > bins:
        raise ThinSpectrumError(
            f"{spectrum.name}: no window of {widths[0]} bins fits in {bins}; lower --widths"
        )
    return int(widths[0]), min(int(widths[1]), bins)
