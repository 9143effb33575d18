"""The flat arrays that the kernels work on.

A *cell* is one bin of one sample. A *row* is one term of the likelihood: a pair of bins, or a lone
bin. A *shape* is one histosys on one sample, and a *factor* is one normsys, normfactor or lumi on
one sample; both are sorted by parameter. A *gamma* is one per-bin parameter on one cell.

Jacobians and Hessians are sparse. Parameters that never meet in a row share a *column* of them
(see `layout.py`), so that their size grows only linearly with the number of bins.
"""

import threading
from typing import NamedTuple

import numpy as np

from pvstat._core.jit import by_reference


@by_reference
class Terms(NamedTuple):
    """A model's constants. An array of starts has a last entry that ends them.

    Indices that start an inner loop are unsigned, which lets the compiler vectorise that loop.
    """

    pairs: int
    """Bins k and `pairs` + k form a binomial row, for k < `pairs`. Later bins are Poisson rows."""
    locals: int
    """How many per-bin parameters there are. They come first."""
    first_shared: int
    """From this column on, every bin has the same parameters."""
    row_steps: int
    """If not 0, steps are solved among the rows, and this many cost as much as an exact step."""
    column: np.ndarray
    """The column of each parameter."""
    home: np.ndarray
    """A bin that depends on each parameter."""
    neighbours: np.ndarray
    """The parameter in each column of each bin. Where there is none, all derivatives are 0."""
    nominal: np.ndarray
    cell_bins: np.ndarray
    sample_cell: np.ndarray
    sample_bin: np.ndarray
    sample_size: np.ndarray
    parameter_shapes: np.ndarray
    """Where each parameter's shapes start."""
    shape_sample: np.ndarray
    shape_start: np.ndarray
    shape_odd: np.ndarray
    """(up − down)/2 of each shape, bin by bin."""
    shape_even: np.ndarray
    """(up + down)/2 − nominal."""
    parameter_factors: np.ndarray
    """Where each parameter's factors start."""
    factor_sample: np.ndarray
    factor_curve: np.ndarray
    """For a normsys, rows of the coefficients of α¹ to α⁶, then of ln(up) and of ln(down)."""
    is_alpha: np.ndarray
    """Whether each parameter is a normsys or histosys, rather than a plain factor."""
    sample_gammas: np.ndarray
    """Where each sample's gammas start. They are sorted by cell."""
    gamma_cell: np.ndarray
    gamma_parameter: np.ndarray
    precision: np.ndarray
    """1/σ² of each parameter's Gaussian constraint, or 0."""
    tau: np.ndarray
    """The scale of each parameter's Poisson constraint, or 0."""
    unit: np.ndarray
    """The value at which each unconstrained factor would explain all the events in its bins, and 1
    for other parameters. Tolerances scale with it, so that no fit depends on a sample's unit."""


@by_reference
class Scratch(NamedTuple):
    """Where the kernels keep what they compute at the latest point.

    A *slope* is a first derivative, and a *curvature* a second. A row's are of −ln L.
    """

    scale: np.ndarray
    """The product of each cell's factors and gammas."""
    yields: np.ndarray
    cell_slope: np.ndarray
    """The slope of −ln L in each cell's yield before that scale."""
    cell_change: np.ndarray
    """Space for the product of that slope with one shape."""
    gamma_inverse: np.ndarray
    expected: np.ndarray
    by_sample: np.ndarray
    """Two rows of space."""
    by_factor: np.ndarray
    """Rows of each factor's value, and of the slope and the curvature of its logarithm."""
    bin_jacobian: np.ndarray
    bin_slope: np.ndarray
    row_slope: np.ndarray
    row_curvature: np.ndarray
    row_jacobian: np.ndarray
    """Derivatives of a pair's share of plus events, or of a lone bin's yield."""
    row_partner: np.ndarray
    """Space for the other factor of a product with `row_jacobian`."""
    row_matrix: np.ndarray
    sample_jacobian: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray
    """Each parameter's entries, from its own column on."""
    frozen: np.ndarray
    by_parameter: np.ndarray
    """Rows that the constants below name."""
    wall: np.ndarray
    """The steepness of the wall against negative yields, and the penalty that it now adds."""


STEP, ORIGIN, PIVOT, PRIOR_CURVATURE, OWN_CURVATURE, KNOWN = range(6)

STEEPEST_WALL = 1e5
"""An empty bin gains from a negative yield. A steep parabola stops that, where a cliff would stall
the minimiser; it costs 10⁻⁵ in q at most."""


_latest = threading.local()


def reused_scratch(terms: Terms) -> Scratch:
    """For work that nothing reads afterwards. Allocating would be a fifth of a small fit."""
    if getattr(_latest, "terms", None) is not terms:
        if terms.neighbours.size > 10_000:
            return new_scratch(terms)
        _latest.terms, _latest.work = terms, new_scratch(terms)
    return _latest.work


def new_scratch(terms: Terms) -> Scratch:
    cells, samples, parameters = len(terms.nominal), len(terms.sample_bin), len(terms.tau)
    bins, columns = terms.neighbours.shape
    rows = (bins - terms.pairs + 3) // 4 * 4  # the kernels sum rows four at a time
    zeros, solved_rows = np.zeros, rows if terms.row_steps else 0
    return Scratch(
        zeros(cells),
        zeros(cells),
        zeros(cells),
        zeros(cells),
        zeros(len(terms.gamma_cell)),
        zeros(bins),
        zeros((2, samples)),
        zeros((3, len(terms.factor_sample))),
        zeros((columns, bins)),
        zeros(bins),
        zeros(rows),
        zeros(rows),
        zeros((rows, columns)),
        zeros((rows, columns)),
        zeros((solved_rows + 1, solved_rows)),
        zeros((2, samples, columns)),
        zeros(parameters),
        zeros((parameters, columns)),
        zeros(parameters, dtype=bool),
        zeros((6, parameters)),
        np.array([STEEPEST_WALL, 0.0]),
    )
