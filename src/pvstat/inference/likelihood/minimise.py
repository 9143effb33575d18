"""Fit a model to one data set with care, or to many at speed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pvstat.inference.likelihood import algebra, newton, objective, tiers
from pvstat.inference.likelihood.arrays import KNOWN, Scratch, Terms, new_scratch, reused_scratch
from pvstat.inference.likelihood.model import Data, Hypothesis, Model

TIGHT = 1e-10
"""The distance to the minimum, in ln L, at which a careful fit stops."""

_FIRST_RESTARTS = 6
"""The rest are tried only if the first do not all end in the same place."""
_RESTART_OPERATIONS = 5e7


class Minimum(NamedTuple):
    """The result of one careful fit."""

    x: np.ndarray
    value: float
    """−ln L, less that of a perfect fit."""
    valid: bool
    """The gradient vanishes here, and no direction curves downwards."""
    unique: bool = True
    """No other start ended in another minimum."""


class Minima(NamedTuple):
    """One fit a row."""

    points: np.ndarray
    values: np.ndarray
    """Extrapolated to the minimum."""
    distances: np.ndarray
    """How far, in ln L, that extrapolation went. It is infinite for a failed fit."""


def minimise_many(
    model: Model,
    bounds: np.ndarray,
    starts: np.ndarray,
    data: Data,
    tolerance: float = TIGHT,
    *,
    confirm: bool = False,
    held: int = -1,
    known: Minimum | None = None,
) -> Minima:
    """One fit for each row of `starts` or of `data`. The parameter `held` keeps its start.

    `confirm` is for several starts on one data set. It checks the exact Hessian at each new
    minimum, and ends a fit that is heading for the lowest so far, such as `known`.
    """
    counts, aux = map(_as_rows, data)
    size = len(model.names)
    points = np.empty((max(len(counts), len(aux), starts.size // size), size))
    points[:] = starts
    outcomes, work = np.empty((2, len(points))), reused_scratch(model.terms)
    lowest = known.value if known and known.valid else math.inf
    if known:
        work.by_parameter[KNOWN] = known.x
    tiers.expect_work(5 * len(points) * model.operations)
    newton.minimise_each(
        model.terms, work, points, counts, aux, bounds, tolerance, confirm, held, lowest, outcomes
    )
    return Minima(points, outcomes[0], outcomes[1])


def minimise(
    model: Model, hypothesis: Hypothesis, data: Data, also_from: Sequence[np.ndarray] = ()
) -> Minimum:
    """The lowest minimum found from several starts, since lopsided systematics can make many."""
    scattered = hypothesis.starts[: 1 + int(_RESTART_OPERATIONS / model.operations)]
    starts = np.concatenate([*(x[None] for x in also_from), scattered[: 1 + _FIRST_RESTARTS]])
    found = minimise_many(model, hypothesis.bounds, starts, data, confirm=True)
    reached = [value for value in found.values.tolist() if value < math.inf]
    unique = bool(reached) and max(reached) - min(reached) < 1e-4
    if len(scattered) > 1 + _FIRST_RESTARTS and not unique:
        starts = np.vstack([found.points, scattered[1 + _FIRST_RESTARTS :]])
        found = minimise_many(model, hypothesis.bounds, starts, data, confirm=True)
    return _lowest(found, unique)


def minimise_from(
    model: Model,
    hypothesis: Hypothesis,
    data: Data,
    starts: np.ndarray,
    known: Minimum | None = None,
) -> Minimum:
    """The lowest minimum that these starts lead to, which need not be the only one."""
    found = minimise_many(model, hypothesis.bounds, starts, data, confirm=True, known=known)
    return _lowest(found, False)


def _lowest(found: Minima, unique: bool) -> Minimum:
    values, distances = found.values.tolist(), found.distances.tolist()
    # A later start, or an unfinished fit, has to be clearly lower to win.
    ranks = [value + 1e-8 * i + 1e-4 * (distances[i] == math.inf) for i, value in enumerate(values)]
    best = ranks.index(min(ranks))
    return Minimum(found.points[best], values[best], distances[best] < math.inf, unique)


def saturate(model: Model, bounds: np.ndarray, aux: np.ndarray) -> Minima:
    """Fits that match every bin, whatever their parameters: only the constraints remain."""
    preferred = model.preferred(_as_rows(aux))
    points = np.minimum(np.maximum(preferred, bounds[0]), bounds[1])
    values = 0.5 * (points - preferred) ** 2 @ model.terms.precision
    if model.terms.tau.any():
        with np.errstate(all="ignore"):
            logs = np.nan_to_num(preferred * np.log(preferred / points))
        values += np.where(model.terms.tau > 0, logs - preferred + points, 0) @ model.terms.tau
    return Minima(points, values, np.zeros(len(points)))


def predict(model: Model, x: np.ndarray) -> Scratch:
    """The yields at `x`, before any pair is scaled to its total."""
    work = new_scratch(model.terms)
    objective.predict_each(model.terms, work, x[None], work.expected[None])
    return work


def predict_many(model: Model, points: np.ndarray) -> np.ndarray:
    """Each bin's yield at each point, before any pair is scaled to its total."""
    expected = np.empty((len(points), len(model.observed.counts)))
    tiers.expect_work(len(points) * model.operations / 5)
    objective.predict_each(model.terms, reused_scratch(model.terms), points, expected)
    return expected


def expected_counts(model: Model, x: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each bin's expectation at `x`, with each profiled pair scaled to its total in `counts`."""
    expected = scale_pairs(predict(model, x).expected, counts, model.terms.pairs)
    return np.where(expected > 1e-30, expected, 0.0)  # the kernels keep a factor of 0 at 10⁻⁶⁰


def scale_pairs(expected: np.ndarray, counts: np.ndarray, pairs: int) -> np.ndarray:
    """`expected`, with its first `pairs` pairs scaled to their totals in `counts`."""
    totals = counts[:pairs] + counts[pairs : 2 * pairs]
    both = expected[..., :pairs] + expected[..., pairs : 2 * pairs]
    scale = np.divide(totals, both, out=np.zeros(both.shape), where=both > 0)
    scaled = np.maximum(expected, 0)
    scaled[..., : 2 * pairs] *= np.concatenate([scale, scale], axis=-1)
    return scaled


def differentiate(terms: Terms, x: np.ndarray, data: Data, exact: bool = False) -> Scratch:
    """The Jacobian and the Hessian at `x`; unless `exact`, only its Gauss-Newton part."""
    work = new_scratch(terms)
    (counts, aux), at, outcomes = map(_as_rows, data), np.array([x, x]), np.empty((2, 1))
    newton.minimise_each(terms, work, at[:1], counts, aux, at, 0.0, exact, -1, 0.0, outcomes)
    return work


def row_jacobian(model: Model, x: np.ndarray, pairs: int, chosen: np.ndarray) -> np.ndarray:
    """Derivatives, in the chosen parameters, of `pairs` shares and then of other bins' yields."""
    terms = model.terms._replace(pairs=pairs)
    columns, neighbours = terms.column[chosen], terms.neighbours[pairs:]
    jacobian = differentiate(terms, x, model.observed).row_jacobian[: len(neighbours), columns]
    return jacobian * (neighbours[:, columns] == chosen)


class Covariance(NamedTuple):
    """An inverse Hessian, kept as the Hessian's sparse factors."""

    terms: Terms
    work: Scratch
    entries: np.ndarray
    """Each parameter's covariance with those in its own and later columns, like the Hessian."""
    errors: np.ndarray

    def variances(self, index: int, slopes: np.ndarray) -> np.ndarray:
        """Of quantities in one bin, whose rows of `slopes` are derivatives by its columns."""
        upper = self.entries[self.terms.neighbours[index]]
        return np.sum(slopes @ (np.triu(upper) + np.triu(upper, 1)) * slopes, axis=1)

    def column(self, index: int) -> np.ndarray:
        """The covariance of one parameter with each."""
        vectors = np.zeros((1, len(self.terms.column)))
        vectors[0, index] = 1.0
        return self.times(vectors)[0]

    def times(self, rows: np.ndarray) -> np.ndarray:
        """The product of `rows`, each with an entry for every parameter, and the covariance."""
        product = np.array(rows, dtype=float, order="C")
        tiers.expect_work(2 * len(rows) * self.work.hessian.size)
        algebra.invert(self.terms, self.work, True, product, product[:0])
        return product


def covariance(
    model: Model, x: np.ndarray, floating: np.ndarray, data: Data, exact: bool = True
) -> Covariance:
    """The covariance of the parameters marked in `floating`; the others' entries are 0."""
    work = differentiate(model.terms, x, data, exact)
    np.logical_not(floating, out=work.frozen)
    inverse = np.zeros(work.hessian.shape)
    if not algebra.invert(model.terms, work, False, inverse[:0], inverse) and exact:
        return covariance(model, x, floating, data, False)  # at a bound, it need not curve upwards
    variances = inverse[np.arange(len(x)), model.terms.column]
    return Covariance(model.terms, work, inverse, np.sqrt(np.maximum(variances, 0.0)))


def _as_rows(array: np.ndarray) -> np.ndarray:
    """A writeable, contiguous array of rows: any other would be compiled for anew."""
    rows = array[None] if array.ndim == 1 else array
    return rows if rows.flags.carray and rows.dtype == float else np.array(rows, float, order="C")
