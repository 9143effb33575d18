"""The best window as a HistFactory workspace, whose significance is a local one."""

import math
from typing import Any

import numpy as np

from pvstat.bumps.poisson import deviance, surprise
from pvstat.bumps.results import BumpResult
from pvstat.errors import InputError

MEASUREMENT = "local_significance_only"
_LEAST_BACKGROUND = 1e-9


def window_workspace(result: BumpResult) -> dict[str, Any]:
    """A counting experiment in the best window. `mu` = 1 is the observed excess.

    The window was chosen by looking at the data, so a fit of this workspace knows nothing of the
    look-elsewhere effect, and its names say so. A masked fit's background gets the log-normal
    uncertainty that accounts for the local p-value.
    """
    if not result.valid:
        raise InputError(f"{result.name}: no workspace can be written, as {result.problems[0]}")
    window = result.window
    observed, expected = window.observed, max(window.expected, _LEAST_BACKGROUND)
    signal = max(observed - expected, 1.0)
    modifiers, parameters = [], [{"name": "mu", "inits": [1.0], "bounds": [[0.0, 10.0]]}]
    if spread := _log_uncertainty(observed, expected, -result.local.log10_p_value * math.log(10)):
        factors = {"hi": math.exp(spread), "lo": math.exp(-spread)}
        modifiers.append({"name": "background_fit", "type": "normsys", "data": factors})
        reach = 10 + math.log(observed / expected) / spread
        parameters.append({"name": "background_fit", "bounds": [[-10.0, reach]]})
    channel = f"local_window_{window.low:g}_{window.high:g}".replace(".", "p").replace("+", "")
    samples = [
        {
            "name": "signal",
            "data": [signal],
            "modifiers": [{"name": "mu", "type": "normfactor", "data": None}],
        },
        {"name": "background", "data": [expected], "modifiers": modifiers},
    ]
    return {
        "channels": [{"name": channel, "samples": samples}],
        "observations": [{"name": channel, "data": [observed]}],
        "measurements": [{"name": MEASUREMENT, "config": {"poi": "mu", "parameters": parameters}}],
        "version": "1.0.0",
    }


def _log_uncertainty(observed: float, expected: float, level: float) -> float:
    """The σ of ln(background) at which q₀ is the deviance of an excess with this surprise."""
    if surprise(float(observed), expected) <= level * (1 + 1e-6):
        return 0.0
    low, high = expected, float(observed)
    for _ in range(60):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if surprise(float(observed), middle) > level else (low, middle)
    target = deviance(float(observed), low)
    # If the null fit lifts the background by the factor exp(t), then σ² = t/(observed − lifted),
    # and q₀ falls steadily with t.
    lifts = np.linspace(0, math.log(observed / expected), 2001)[:-1]
    shortfalls = observed - expected * np.exp(lifts)
    q0 = [
        deviance(float(observed), observed - s) + t * s
        for t, s in zip(lifts, shortfalls, strict=True)
    ]
    return math.sqrt(np.interp(target, q0[::-1], (lifts / shortfalls)[::-1]))
