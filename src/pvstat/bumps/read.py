"""From a file or an object to a spectrum of Poisson counts, or to the reason that it is none."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from pvstat.bumps.series import Series
from pvstat.bumps.sources import read_series
from pvstat.bumps.spectrum import Spectrum, ThinSpectrumError
from pvstat.errors import InputError

Range = tuple[float | None, float | None]

_USUAL_WIDTHS = (1, 10, 20, 50, 100, 1000)
_EDGE_TOLERANCE = 1e-3
"""As a share of the bin's width."""


def read_spectrum(
    source: Any,
    *,
    background: Any = None,
    mass_range: Range | None = None,
    per_width: float | None = None,
    rebin: int = 1,
) -> Spectrum:
    """Read the bins within `mass_range`. See `pvstat.bump` for the arguments."""
    if per_width is not None and not (isinstance(per_width, Real) and 0 < per_width < math.inf):
        raise InputError(f"per_width is {per_width}; give a positive width in GeV")
    if not isinstance(rebin, Integral) or rebin < 1:
        raise InputError(f"rebin is {rebin}; give a whole number of bins, 1 or more")
    data, expected = read_series(source, background)
    rows = _rows_within(data, mass_range)
    backgrounds = None
    if expected is not None:
        rows, backgrounds = _align(data, rows, expected)
    low, high, values = data.low[rows], data.high[rows], data.values[rows]
    scale = 1.0 if per_width is None else (high - low) / per_width
    spectrum = Spectrum(
        low=low,
        high=high,
        counts=_whole(values * scale, published=per_width is not None, data=data, rows=rows),
        background=None if backgrounds is None else backgrounds * scale,
        name=data.name,
        axis_label=data.axis_label,
    )
    if data.variances is not None:
        _check_variances(spectrum, data.variances[rows] * scale**2)
    return spectrum if rebin == 1 else _merge(spectrum, int(rebin))


def _rows_within(data: Series, mass_range: Range | None) -> np.ndarray:
    """The bins that lie wholly within the range, in ascending order, without any overflow."""
    limits = (None, None) if mass_range is None else mass_range
    if np.shape(limits) != (2,) or not all(x is None or isinstance(x, Real) for x in limits):
        raise InputError(f"the range is {mass_range}; give its low and high ends, or None")
    lowest = -math.inf if limits[0] is None else limits[0]
    highest = math.inf if limits[1] is None else limits[1]
    rows = np.argsort(data.low, kind="stable")
    rows = rows[~np.isinf(data.low[rows]) & ~np.isinf(data.high[rows])]
    if not rows.size:
        raise ThinSpectrumError(f"{data.name}: no bins here; give a spectrum")
    low, high = data.low[rows], data.high[rows]
    slack = _EDGE_TOLERANCE * (high - low)
    outside = (low + slack < lowest) | (high - slack > highest)
    if outside.all():
        raise InputError(
            f"{data.name}: no bin lies within {lowest:g}:{highest:g}; "
            f"give a --range within {low[0]:g}:{high[-1]:g}"
        )
    return rows[~outside]


def _align(data: Series, rows: np.ndarray, expected: Series) -> tuple[np.ndarray, np.ndarray]:
    """The rows that the background covers, and its values there."""
    order = _rows_within(expected, None)
    low, high = data.low[rows], data.high[rows]
    slack = _EDGE_TOLERANCE * (high - low)
    above = np.searchsorted(expected.high[order], low + slack)
    nearest = order[np.minimum(above, len(order) - 1)]
    covered = (above < len(order)) & ~(expected.low[nearest] >= high - slack)
    apart = np.maximum(abs(expected.low[nearest] - low), abs(expected.high[nearest] - high))
    if not covered.any() or (covered & (apart > abs(slack))).any():
        raise InputError(f"{expected.name}: its bins differ from the data's; give the same edges")
    return rows[covered], expected.values[nearest[covered]]


def _whole(counts: np.ndarray, *, published: bool, data: Series, rows: np.ndarray) -> np.ndarray:
    """The counts, less their rounding. `published` ones were printed to a few digits."""
    off = _off_whole(counts, 6e-3 if published else 1e-6)
    if not off.any() or not np.all(counts >= 0):  # Spectrum explains what else may be wrong
        return np.where(off, counts, np.round(counts))
    row, widths = rows[off.argmax()], data.high[rows] - data.low[rows]
    remedy = (
        "give raw counts, with no weights or scaling; if these are events per so many GeV, "
        "give that width as --per-width"
    )
    for unit in _USUAL_WIDTHS:
        scaled = data.values[rows] * widths / unit
        sparse = np.count_nonzero((scaled > 0) & (scaled < 20))
        if sparse >= 3 and not _off_whole(scaled, 6e-3).any():
            remedy = f"these look like events per {unit} GeV, so give --per-width {unit}"
    raise InputError(
        f"{data.name}: bin {data.low[row]:g}–{data.high[row]:g} holds "
        f"{counts[off][0]:.10g} events, which is not a Poisson count; {remedy}"
    )


def _off_whole(counts: np.ndarray, tolerance: float) -> np.ndarray:
    finite = np.nan_to_num(counts)
    return np.abs(finite - np.round(finite)) > tolerance * np.abs(finite)


def _check_variances(spectrum: Spectrum, variances: np.ndarray) -> None:
    """Whole numbers can still be weighted, as by a trigger's prescale."""
    counts = spectrum.counts
    # Published errors are rounded, and at low counts are often Poisson intervals.
    errors = np.sqrt(counts)
    agree = (0.5 * counts <= variances) & (variances <= (1.05 * errors + 1.9) ** 2)
    if (bad := ~agree & (variances != 0)).any():
        spectrum.refuse(
            bad,
            f"holds {counts[bad][0]:g} events with variance {variances[bad][0]:g}, so they are "
            "weighted or scaled; give raw counts, or --per-width for events per so many GeV",
        )


def _merge(spectrum: Spectrum, factor: int) -> Spectrum:
    """Merge each `factor` neighbours, starting afresh after every gap."""
    runs = np.split(np.arange(len(spectrum)), np.flatnonzero(spectrum.gap_after()) + 1)
    starts = np.concatenate([run[::factor] for run in runs])
    given = spectrum.background
    return Spectrum(
        low=spectrum.low[starts],
        high=np.maximum.reduceat(spectrum.high, starts),
        counts=np.add.reduceat(spectrum.counts, starts),
        background=None if given is None else np.add.reduceat(given, starts),
        name=spectrum.name,
        axis_label=spectrum.axis_label,
    )
