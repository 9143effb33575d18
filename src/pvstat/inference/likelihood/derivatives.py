"""Kernels: the gradient and Hessian, at the point that `objective.evaluate` last saw."""

import numpy as np

from pvstat.inference.likelihood.arrays import OWN_CURVATURE, PRIOR_CURVATURE, Scratch, Terms
from pvstat.inference.likelihood.objective import nonzero, smooth_abs
from pvstat.inference.likelihood.tiers import kernel


@kernel
def _clear(matrix: np.ndarray) -> None:
    for row in range(len(matrix)):
        line = matrix[row]
        for i in range(len(line)):
            line[i] = 0.0


@kernel
def fill_gradient(terms: Terms, work: Scratch, x: np.ndarray) -> None:
    """Fill `gamma_inverse`, `bin_jacobian` and `row_jacobian`, and add the rows to `gradient`."""
    jacobian, yields, scale = work.bin_jacobian, work.yields, work.scale
    odd, even, pairs = terms.shape_odd, terms.shape_even, terms.pairs
    _clear(jacobian)
    for index in range(terms.locals, len(x)):
        target, slope = jacobian[terms.column[index]], smooth_abs(x[index])[1]
        for shape in range(terms.parameter_shapes[index], terms.parameter_shapes[index + 1]):
            sample, start = terms.shape_sample[shape], terms.shape_start[shape]
            first, first_bin = terms.sample_cell[sample], terms.sample_bin[sample]
            for i in range(terms.sample_size[sample]):
                target[first_bin + i] += scale[first + i] * (
                    odd[start + i] + slope * even[start + i]
                )
        for factor in range(terms.parameter_factors[index], terms.parameter_factors[index + 1]):
            sample, slope = terms.factor_sample[factor], work.by_factor[1, factor]
            first, first_bin = terms.sample_cell[sample], terms.sample_bin[sample]
            for i in range(terms.sample_size[sample]):
                target[first_bin + i] += slope * yields[first + i]
    for gamma in range(len(terms.gamma_cell)):
        cell, local = terms.gamma_cell[gamma], terms.gamma_parameter[gamma]
        work.gamma_inverse[gamma] = inverse = 1.0 / nonzero(x[local])
        jacobian[terms.column[local], terms.cell_bins[cell]] += yields[cell] * inverse
    shared_gradient = work.gradient[len(x) - len(jacobian) + terms.first_shared :]
    for row in range(len(work.expected) - pairs):
        derivative, other = work.row_jacobian[row], pairs + row
        if row < pairs:
            both = work.expected[row] + work.expected[other]
            norm = 1.0 / (both * both) if both > 0.0 else 0.0
            rising, falling = work.expected[other] * norm, work.expected[row] * norm
            plus, minus = jacobian[:, row], jacobian[:, other]
            for column in range(len(derivative)):
                derivative[column] = rising * plus[column] - falling * minus[column]
        else:
            minus = jacobian[:, other]
            for column in range(len(derivative)):
                derivative[column] = minus[column]
        slope, shared_derivative = work.row_slope[row], derivative[terms.first_shared :]
        for column in range(terms.first_shared):
            work.gradient[terms.neighbours[other, column]] += slope * derivative[column]
        for i in range(len(shared_gradient)):
            shared_gradient[i] += slope * shared_derivative[i]


@kernel
def fill_own_curvatures(terms: Terms, work: Scratch, x: np.ndarray) -> None:
    """What the curved interpolation of each systematic adds to the Hessian's diagonal.

    The first row of `by_sample` gets the slope of −ln L in the logarithm of each sample, and
    `cell_slope` is filled.
    """
    totals, slopes, even = work.by_sample[0], work.bin_slope, terms.shape_even
    for sample in range(len(totals)):
        first, first_bin, total = terms.sample_cell[sample], terms.sample_bin[sample], 0.0
        for i in range(terms.sample_size[sample]):
            total += slopes[first_bin + i] * work.yields[first + i]
            work.cell_slope[first + i] = slopes[first_bin + i] * work.scale[first + i]
        totals[sample] = total
    for index in range(terms.locals, len(x)):
        total = 0.0
        if terms.is_alpha[index] and abs(x[index]) < 1.0:
            for shape in range(terms.parameter_shapes[index], terms.parameter_shapes[index + 1]):
                sample, start = terms.shape_sample[shape], terms.shape_start[shape]
                first, own = terms.sample_cell[sample], 0.0
                for i in range(terms.sample_size[sample]):
                    own += work.cell_slope[first + i] * even[start + i]
                total += own
            total *= smooth_abs(x[index])[2]
            for factor in range(terms.parameter_factors[index], terms.parameter_factors[index + 1]):
                total += totals[terms.factor_sample[factor]] * work.by_factor[2, factor]
        work.by_parameter[OWN_CURVATURE, index] = total


@kernel
def _add_products(terms: Terms, hessian: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """Add the upper triangle of leftᵀ·right."""
    for row in range(len(terms.neighbours) - terms.pairs):
        for column in range(terms.first_shared):
            weight = left[row, column]
            if weight:
                target = hessian[terms.neighbours[terms.pairs + row, column]][column:]
                source = right[row][column:]
                for i in range(len(target)):
                    target[i] += weight * source[i]
    for row in range(0, len(left), 4):
        for column in range(terms.first_shared, hessian.shape[1]):
            a, b = left[row, column], left[row + 1, column]
            c, d = left[row + 2, column], left[row + 3, column]
            p, q = right[row][column:], right[row + 1][column:]
            r, s = right[row + 2][column:], right[row + 3][column:]
            target = hessian[terms.neighbours[0, column]][column:]
            for i in range(len(target)):
                target[i] += (a * p[i] + b * q[i]) + (c * r[i] + d * s[i])


@kernel
def _add_mixed_derivatives(terms: Terms, work: Scratch, x: np.ndarray) -> None:
    """Add the second derivatives of the yields that come from products of two modifiers."""
    hessian, factors, shapes = work.hessian, work.sample_jacobian[0], work.sample_jacobian[1]
    changes = work.cell_change
    _clear(factors)
    _clear(shapes)
    for index in range(terms.locals, len(x)):
        column, slope = terms.column[index], smooth_abs(x[index])[1]
        for factor in range(terms.parameter_factors[index], terms.parameter_factors[index + 1]):
            factors[terms.factor_sample[factor], column] = work.by_factor[1, factor]
        for shape in range(terms.parameter_shapes[index], terms.parameter_shapes[index + 1]):
            sample, start, total = terms.shape_sample[shape], terms.shape_start[shape], 0.0
            first = terms.sample_cell[sample]
            for i in range(terms.sample_size[sample]):
                change = terms.shape_odd[start + i] + slope * terms.shape_even[start + i]
                changes[first + i] = change = change * work.cell_slope[first + i]
                total += change
            for gamma in range(terms.sample_gammas[sample], terms.sample_gammas[sample + 1]):
                change = changes[terms.gamma_cell[gamma]] * work.gamma_inverse[gamma]
                hessian[terms.gamma_parameter[gamma], column] += change
            shapes[sample, column] = total
    for sample in range(len(factors)):
        total, first_bin = work.by_sample[0, sample], terms.sample_bin[sample]
        f, s = factors[sample], shapes[sample]
        for column in range(len(f)):
            if f[column] or s[column]:
                index = terms.neighbours[first_bin, column]
                a, b, target = total * f[column] + s[column], f[column], hessian[index]
                if terms.is_alpha[index]:  # a plain factor is linear in itself
                    target[column] += (a + s[column]) * b
                for i in range(column + 1, len(f)):
                    target[i] += a * f[i] + b * s[i]
        first_gamma = terms.sample_gammas[sample]
        for gamma in range(first_gamma, terms.sample_gammas[sample + 1]):
            cell, local = terms.gamma_cell[gamma], terms.gamma_parameter[gamma]
            a = (
                work.bin_slope[terms.cell_bins[cell]]
                * work.yields[cell]
                * work.gamma_inverse[gamma]
            )
            target = hessian[local]
            for column in range(len(f)):
                target[column] += a * f[column]
            earlier = gamma - 1
            while earlier >= first_gamma and terms.gamma_cell[earlier] == cell:
                other = terms.gamma_parameter[earlier]
                column = terms.column[max(local, other)]
                hessian[min(local, other), column] += a * work.gamma_inverse[earlier]
                earlier -= 1


@kernel
def fill_hessian(terms: Terms, work: Scratch, x: np.ndarray, exact: bool) -> None:
    """Fill `hessian` after `fill_gradient`: exactly, or with its Gauss-Newton part alone.

    That part leaves out what is proportional to the residuals. It is cheaper, and never indefinite.
    """
    hessian, jacobian, partner = work.hessian, work.row_jacobian, work.row_partner
    _clear(hessian)
    for row in range(len(partner)):
        curvature, source, target = work.row_curvature[row], jacobian[row], partner[row]
        for column in range(len(target)):
            target[column] = curvature * source[column]
    _add_products(terms, hessian, jacobian, partner)
    if exact:
        if terms.pairs:  # a share curves because its denominator moves too
            _clear(partner)
            for plus in range(terms.pairs):
                minus = terms.pairs + plus
                if work.row_slope[plus]:
                    weight = -work.row_slope[plus] / (work.expected[plus] + work.expected[minus])
                    for column in range(partner.shape[1]):
                        change = work.bin_jacobian[column, plus] + work.bin_jacobian[column, minus]
                        partner[plus, column] = weight * change
            _add_products(terms, hessian, jacobian, partner)
            _add_products(terms, hessian, partner, jacobian)
        fill_own_curvatures(terms, work, x)
        _add_mixed_derivatives(terms, work, x)
    for index in range(len(x)):
        own = work.by_parameter[OWN_CURVATURE, index] if exact else 0.0
        hessian[index, terms.column[index]] += work.by_parameter[PRIOR_CURVATURE, index] + own
