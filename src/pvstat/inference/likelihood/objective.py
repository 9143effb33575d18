"""Kernels: HistFactory yields with pyhf's interpolation, and the likelihood's value.

The value is −ln L less its minimum for a perfect fit, which stays accurate at 10⁹ events a bin.
"""

import math

import numpy as np

from pvstat.inference.likelihood.arrays import PRIOR_CURVATURE, Scratch, Terms
from pvstat.inference.likelihood.tiers import entry_point, kernel

NEARLY_ZERO = 1e-60
"""Stands in for a factor of 0, so that dividing a product by the factor leaves the others."""


@kernel
def nonzero(factor: float) -> float:
    return factor if factor != 0.0 else NEARLY_ZERO


@kernel
def smooth_abs(alpha: float) -> tuple[float, float, float]:
    """|α| as pyhf's code4p rounds it off within ±1, and its two derivatives."""
    if abs(alpha) >= 1.0:
        return abs(alpha), math.copysign(1.0, alpha), 0.0
    square = alpha * alpha
    return (
        square * (15.0 + square * (3.0 * square - 10.0)) / 8.0,
        alpha * (30.0 + square * (18.0 * square - 40.0)) / 8.0,
        (30.0 + square * (90.0 * square - 120.0)) / 8.0,
    )


@kernel
def _multiply_factors(terms: Terms, work: Scratch, x: np.ndarray) -> None:
    """Fill `by_factor`, and the first row of `by_sample` with the product of its factors.

    A normsys follows pyhf's code4: a sextic within ±1, and exponentials beyond.
    """
    products, exponents, curve = work.by_sample[0], work.by_sample[1], terms.factor_curve
    for sample in range(len(products)):
        products[sample], exponents[sample] = 1.0, 0.0
    for index in range(terms.locals, len(x)):
        first, last = terms.parameter_factors[index], terms.parameter_factors[index + 1]
        samples, a = terms.factor_sample[first:last], x[index]
        values, slopes = work.by_factor[0][first:], work.by_factor[1][first:]
        curvatures = work.by_factor[2][first:]
        if not terms.is_alpha[index]:
            for i in range(len(samples)):
                products[samples[i]] *= nonzero(a)
                slopes[i] = 1.0 / nonzero(a)
        elif abs(a) >= 1.0:
            rates, sign = curve[6 if a > 0.0 else 7][first:], math.copysign(1.0, a)
            for i in range(len(samples)):
                exponents[samples[i]] += rates[i] * abs(a)
                slopes[i], curvatures[i] = sign * rates[i], 0.0
        else:
            c1, c2, c3 = curve[0][first:], curve[1][first:], curve[2][first:]
            c4, c5, c6 = curve[3][first:], curve[4][first:], curve[5][first:]
            for i in range(len(samples)):
                # Horner's scheme, three times over, gives the value and two derivatives.
                v5 = c6[i] * a + c5[i]
                v4, s4 = v5 * a + c4[i], c6[i] * a + v5
                v3, s3, h3 = v4 * a + c3[i], s4 * a + v4, c6[i] * a + s4
                v2, s2, h2 = v3 * a + c2[i], s3 * a + v3, h3 * a + s3
                v1, s1, h1 = v2 * a + c1[i], s2 * a + v2, h2 * a + s2
                values[i] = value = v1 * a + 1.0
                inverse = 1.0 / value
                slopes[i] = slope = (s1 * a + v1) * inverse
                curvatures[i] = 2.0 * (h1 * a + s1) * inverse - slope * slope
            for i in range(len(samples)):
                products[samples[i]] *= values[i]
    for sample in range(len(products)):
        if exponents[sample]:
            products[sample] *= math.exp(min(exponents[sample], 300.0))


@kernel
def predict(terms: Terms, work: Scratch, x: np.ndarray) -> None:
    """Fill `scale` and `yields` for each cell, and `expected` for each bin."""
    _multiply_factors(terms, work, x)
    yields, scale, expected = work.yields, work.scale, work.expected
    odd, even = terms.shape_odd, terms.shape_even
    for cell in range(len(yields)):
        yields[cell] = terms.nominal[cell]
    for index in range(terms.locals, len(x)):
        alpha = x[index]
        size = smooth_abs(alpha)[0]
        for shape in range(terms.parameter_shapes[index], terms.parameter_shapes[index + 1]):
            sample, start = terms.shape_sample[shape], terms.shape_start[shape]
            first = terms.sample_cell[sample]
            for i in range(terms.sample_size[sample]):
                yields[first + i] += alpha * odd[start + i] + size * even[start + i]
    for i in range(len(expected)):
        expected[i] = 0.0
    for sample in range(len(terms.sample_bin)):
        first, first_bin = terms.sample_cell[sample], terms.sample_bin[sample]
        for i in range(terms.sample_size[sample]):
            scale[first + i] = work.by_sample[0, sample]
        for gamma in range(terms.sample_gammas[sample], terms.sample_gammas[sample + 1]):
            scale[terms.gamma_cell[gamma]] *= nonzero(x[terms.gamma_parameter[gamma]])
        for i in range(terms.sample_size[sample]):
            yields[first + i] *= scale[first + i]
            expected[first_bin + i] += yields[first + i]


@entry_point
def predict_each(terms: Terms, work: Scratch, points: np.ndarray, expected: np.ndarray) -> None:
    """Fill a row of `expected` for each point. `work` is left at the last."""
    for point in range(len(points)):
        predict(terms, work, points[point])
        for i in range(len(work.expected)):
            expected[point, i] = work.expected[i]


@kernel
def poisson_term(count: float, mean: float, wall: np.ndarray) -> tuple[float, float, float]:
    """−ln Poisson(count | mean) less its minimum, and its two derivatives in the mean."""
    if count == 0.0:
        if mean < 0.0:
            wall[1] += wall[0] * mean * mean
            return mean + wall[0] * mean * mean, 1.0 + 2.0 * wall[0] * mean, 2.0 * wall[0]
        return mean, 1.0, 0.0
    if not 0.0 < mean < 1e15 * count:
        return math.inf, 0.0, 0.0
    excess = (count - mean) / mean
    return count * math.log1p(excess) - (count - mean), -excess, count / (mean * mean)


@kernel
def evaluate(
    terms: Terms, work: Scratch, x: np.ndarray, counts: np.ndarray, aux: np.ndarray
) -> float:
    """The value at `x`.

    It also fills the slopes and curvatures of the rows and of the constraints, and the slopes of
    the bins. Those of the constraints go in `gradient` and `by_parameter[PRIOR_CURVATURE]`.
    """
    predict(terms, work, x)
    pairs, total, wall = terms.pairs, 0.0, work.wall
    wall[1] = 0.0
    for plus in range(pairs):
        minus = pairs + plus
        events = counts[plus] + counts[minus]
        both = work.expected[plus] + work.expected[minus]
        if events == 0.0:
            work.row_slope[plus] = work.row_curvature[plus] = 0.0
            work.bin_slope[plus] = work.bin_slope[minus] = 0.0
            continue
        if not both > 0.0:
            return math.inf
        # The pair's own yield is at its best when it scales the two bins to their observed total.
        share, rest = work.expected[plus] / both, work.expected[minus] / both
        value, slope, curvature = poisson_term(counts[plus], events * share, wall)
        other = poisson_term(counts[minus], events * rest, wall)
        total += value + other[0]
        slope = (slope - other[1]) * events
        work.row_slope[plus] = slope
        work.row_curvature[plus] = (curvature + other[2]) * events * events
        work.bin_slope[plus] = slope * rest / both
        work.bin_slope[minus] = -slope * share / both
    for lone in range(2 * pairs, len(counts)):
        value, slope, curvature = poisson_term(counts[lone], work.expected[lone], wall)
        total += value
        work.row_slope[lone - pairs] = work.bin_slope[lone] = slope
        work.row_curvature[lone - pairs] = curvature
    for index in range(len(x)):
        tau = terms.tau[index]
        if tau:
            value, slope, curvature = poisson_term(aux[index], tau * x[index], wall)
            slope, curvature = slope * tau, curvature * tau * tau
        else:
            curvature = terms.precision[index]
            slope = curvature * (x[index] - aux[index])
            value = 0.5 * slope * (x[index] - aux[index])
        total += value
        work.gradient[index], work.by_parameter[PRIOR_CURVATURE, index] = slope, curvature
    return total if total < math.inf else math.inf  # not a number counts as impossible
