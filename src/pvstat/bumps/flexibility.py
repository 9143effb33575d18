"""How many parameters the rule may choose from: too few fake peaks, and too many swallow them."""

import math
from typing import NamedTuple

import numpy as np

from pvstat.bumps.family import SPARE_PARAMETERS, Fit, fit_family, fixed_background
from pvstat.bumps.fitting import FEWEST_PARAMETERS, MOST_PARAMETERS
from pvstat.bumps.judging import Verdict, judge
from pvstat.bumps.procedure import Finding, Procedure
from pvstat.bumps.spectrum import Spectrum

_USUAL_LIMITS = (5, 10)
_MANY_EVENTS = 1e7
"""With more, smooth shapes often use up the usual limit."""


class Attempt(NamedTuple):
    procedure: Procedure
    finding: Finding
    verdict: Verdict


def settle_background(
    spectrum: Spectrum, widths: tuple[int, int], sqrt_s: float, max_parameters: int | None
) -> Attempt:
    """Search the spectrum on its given background, or on a fit that is just flexible enough."""

    def search(null: Fit) -> Attempt:
        procedure = Procedure(null=null, widths=widths)
        finding = procedure.find(spectrum.counts)
        return Attempt(procedure, finding, judge(spectrum, null, finding))

    if spectrum.background is not None:
        return search(fixed_background(spectrum.background))
    events = spectrum.counts.sum()
    ceiling = min(MOST_PARAMETERS, int(np.count_nonzero(spectrum.counts)) // 2)
    # Few events reveal few details of a smooth shape.
    resolvable = int(2 * math.log10(events))
    limit = min(max_parameters or int(np.clip(resolvable, *_USUAL_LIMITS)), ceiling)
    attempt = search(fit_family(spectrum, sqrt_s, limit))
    if attempt.verdict.peaked:
        stiffer = range(limit - 1, FEWEST_PARAMETERS - 1, -1)
        attempts = (search(fit_family(spectrum, sqrt_s, most)) for most in stiffer)
        return next((other for other in attempts if not other.verdict.problems), attempt)
    strained = (
        attempt.verdict.problems
        or attempt.verdict.fit.parameters + SPARE_PARAMETERS > limit
        or (events > _MANY_EVENTS and attempt.procedure.null.parameters == limit)
    )
    looser = min(resolvable + SPARE_PARAMETERS, ceiling)
    if strained and looser > limit and not max_parameters:
        second = search(fit_family(spectrum, sqrt_s, looser))
        return attempt if second.verdict.peaked else second
    return attempt
