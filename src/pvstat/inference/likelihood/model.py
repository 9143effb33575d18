"""Pack channels and parameters into the arrays that the kernels work on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from pvstat.inference.histfactory.document import Channel, Place
from pvstat.inference.histfactory.parameters import ALPHA, PER_BIN, Parameter
from pvstat.inference.likelihood.arrays import Terms
from pvstat.inference.likelihood.layout import arrange

_RESTARTS = 64

# Maps a sextic's value and two derivatives at +1 and at −1 to its coefficients of α¹ to α⁶.
_POWERS = np.arange(1, 7)
_SEXTIC_FROM_ENDS = np.linalg.inv(
    [
        factor * end ** (_POWERS - order)
        for order, factor in enumerate((_POWERS**0, _POWERS, _POWERS * (_POWERS - 1)))
        for end in (1.0, -1.0)
    ]
)


class Data(NamedTuple):
    """Bin counts and auxiliary measurements: one set, or one set a row."""

    counts: np.ndarray
    aux: np.ndarray

    def take(self, rows: np.ndarray) -> "Data":
        """These rows. Auxiliary measurements that all rows share stay shared."""
        return Data(self.counts[rows], self.aux[rows] if self.aux.ndim > 1 else self.aux)


@dataclass(frozen=True)
class Hypothesis:
    """Where a fit starts, and its lower and upper bounds, which are equal for what is fixed."""

    start: np.ndarray
    bounds: np.ndarray
    is_alpha: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        """`start`, and if any normsys or histosys floats, points with those scattered about it."""
        chosen = self.is_alpha & self.floating
        starts = np.repeat(self.start[None], 1 + _RESTARTS * chosen.any(), axis=0)
        starts[1:, chosen] += _offsets(int(chosen.sum()))[: len(starts) - 1]
        return starts

    @cached_property
    def floating(self) -> np.ndarray:
        return self.bounds[0] < self.bounds[1]

    def limiting(self, index: Any, lower: Any, upper: Any) -> "Hypothesis":
        """With other bounds on the parameter at one position, or on those at several."""
        bounds = self.bounds.copy()
        bounds[:, index] = lower, upper
        return Hypothesis(np.clip(self.start, *bounds), bounds, self.is_alpha)

    def fixing(self, index: Any, value: Any) -> "Hypothesis":
        return self.limiting(index, value, value)


@dataclass(frozen=True)
class Model:
    """A workspace's likelihood, and its observed data."""

    terms: Terms
    observed: Data
    names: tuple[str, ...]
    """The name of each parameter."""
    positions: Mapping[str, np.ndarray]
    """Where the elements of each name that can vary are in a parameter vector."""

    def hypothesis(self, parameters: Mapping[str, Parameter]) -> Hypothesis:
        start, bounds = np.ones(len(self.names)), np.ones((2, len(self.names)))
        for name, position in self.positions.items():
            start[position] = parameters[name].start
            bounds[:, position] = parameters[name].bounds()
        return Hypothesis(start, bounds, self.terms.is_alpha)

    @property
    def has_whole_counts(self) -> bool:
        """False for effective counts of weighted events, and for Asimov data."""
        return bool(abs(self.observed.counts - self.observed.counts.round()).max() <= 1e-6)

    @cached_property
    def constrained(self) -> np.ndarray:
        return (self.terms.precision > 0) | (self.terms.tau > 0)

    @cached_property
    def aux_scale(self) -> np.ndarray:
        """The auxiliary measurement that each parameter expects, for each unit of its value."""
        return np.where(self.terms.tau > 0, self.terms.tau, 1.0)

    def preferred(self, aux: np.ndarray) -> np.ndarray:
        """The parameter values that auxiliary measurements alone would choose."""
        return aux / self.aux_scale

    @cached_property
    def prior_width(self) -> np.ndarray:
        """Each constraint's standard deviation, or infinity."""
        with np.errstate(divide="ignore"):
            return (self.terms.precision + self.terms.tau) ** -0.5

    def typical_width(self, index: int) -> float:
        """A scale for a parameter whose error is unknown."""
        return float(min(self.prior_width[index], self.terms.unit[index]))

    @cached_property
    def operations(self) -> int:
        """Roughly how many statements one Newton step takes."""
        terms = self.terms
        bins, columns = terms.neighbours.shape
        if terms.row_steps:
            algebra = 10 * len(terms.factor_sample) + columns * (bins - terms.pairs) ** 2 // 2
        else:
            algebra = columns * (len(terms.nominal) + columns * (bins + len(self.names)) // 6)
        return 100 + 20 * len(terms.nominal) + 2 * len(terms.shape_odd) + algebra

    @cached_property
    def alphas(self) -> np.ndarray:
        """The positions of normsys and histosys parameters."""
        return np.flatnonzero(self.terms.is_alpha)

    @cached_property
    def shape_entries(self) -> tuple[np.ndarray, np.ndarray]:
        """The parameter and the cell of each entry of `shape_odd` and `shape_even`."""
        return self._entries(self.terms.parameter_shapes, self.terms.shape_sample)

    @cached_property
    def factor_entries(self) -> tuple[np.ndarray, np.ndarray]:
        """The parameter and the cell wherever a factor multiplies a cell."""
        return self._entries(self.terms.parameter_factors, self.terms.factor_sample)

    @cached_property
    def factor_parameters(self) -> np.ndarray:
        return np.arange(len(self.names)).repeat(np.diff(self.terms.parameter_factors))

    @cached_property
    def mean_rates(self) -> np.ndarray:
        """The mean of each factor's two shifts: 0 if they are opposite, or their logarithms are."""
        logs = self.terms.factor_curve[6:]
        return np.median([logs.mean(axis=0), np.expm1(logs).mean(axis=0), 0 * logs[0]], axis=0)

    @cached_property
    def is_lopsided(self) -> bool:
        """Whether any systematic's two shifts are not opposite."""
        return bool(self.mean_rates.any() or self.terms.shape_even.any())

    def _entries(self, starts: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sizes = self.terms.sample_size[samples]
        parameters = np.arange(len(self.names)).repeat(np.diff(starts)).repeat(sizes)
        offsets = self.terms.sample_cell[samples] - _starts(sizes)[:-1]
        return parameters, np.arange(len(parameters)) + offsets.repeat(sizes)


def build_model(
    channels: Sequence[Channel],
    parameters: Mapping[str, Parameter],
    varying: Collection[str],
    pairs: int,
    place: Place,
    *,
    profiled: bool = False,
) -> Model:
    """Parameters not in `varying` keep their start.

    Bins k and `pairs` + k mirror each other; `profiled` makes each such pair one binomial row.
    """
    # A fixed normsys or histosys stays a parameter, so that only the kernels interpolate.
    kept = {
        name: parameter
        for name, parameter in parameters.items()
        if name in varying or parameter.kind == ALPHA
    }
    counts = np.concatenate([channel.observed for channel in channels])
    binomials = pairs if profiled else 0
    positions, layout = arrange(channels, kept, pairs, len(counts) - binomials, place)
    total = len(layout["column"])
    names, is_alpha = np.full(total, "", dtype=object), np.zeros(total, dtype=bool)
    aux, precision, tau = np.ones(total), np.zeros(total), np.zeros(total)
    for name, at in positions.items():
        item = kept[name]
        names[at] = [f"{name}[{i}]" for i in range(len(at))] if item.kind in PER_BIN else name
        aux[at], precision[at], tau[at] = item.aux, item.sigma**-2, item.tau
        is_alpha[at] = item.kind == ALPHA
    terms = Terms(
        pairs=binomials,
        is_alpha=is_alpha,
        precision=precision,
        tau=tau,
        unit=np.ones(total),
        **layout,
        **_pack_samples(channels, parameters, positions, total),
    )
    model = Model(terms, Data(counts, aux), tuple(names), positions)
    _fill_units(model)
    return model


def _fill_units(model: Model) -> None:
    terms = model.terms
    users, cells = np.hstack([model.factor_entries, (terms.gamma_parameter, terms.gamma_cell)])
    counts = np.maximum(model.observed.counts[terms.cell_bins], 1) * (terms.nominal != 0)
    events, nominal = (
        np.bincount(users, values[cells], len(terms.unit))
        for values in (counts, abs(terms.nominal))
    )
    is_free = ~model.constrained & (nominal > 1e-100)
    terms.unit[is_free] = events[is_free] / nominal[is_free]


def _pack_samples(
    channels: Sequence[Channel],
    parameters: Mapping[str, Parameter],
    positions: Mapping[str, np.ndarray],
    total: int,
) -> dict[str, Any]:
    """The fields of `Terms` that describe the samples and their modifiers."""
    nominal: list[np.ndarray] = []
    sample_bin, gammas, gammas_per_cell, first_bin = [], [], [], 0
    shapes: list[tuple[Any, ...]] = []
    factors = []
    for channel in channels:
        bins = len(channel.observed)
        for sample in channel.samples:
            constant, own_shapes, own_gammas = np.ones(bins), [], []
            for modifier in sample.modifiers:
                offset = parameters[modifier.name].offsets[channel.name]
                if (at := positions.get(modifier.name)) is None:
                    constant = constant * parameters[modifier.name].start[offset : offset + bins]
                elif modifier.type in PER_BIN:
                    own_gammas.append(at[offset : offset + bins])
                elif modifier.type == "histosys":
                    own_shapes.append((at[0], modifier.data))
                else:
                    factors.append((at[0], len(nominal), *(modifier.data or (1.0, 1.0))))
            down, up = np.reshape([data for _, data in own_shapes], (-1, 2, bins)).swapaxes(0, 1)
            odd, even = constant * (up - down) / 2, constant * ((up + down) / 2 - sample.data)
            moving = np.flatnonzero(odd.any(axis=1) | even.any(axis=1))
            shapes += ((own_shapes[i][0], len(nominal), odd[i], even[i]) for i in moving)
            nominal.append(constant * sample.data)
            sample_bin.append(first_bin)
            gammas.append(np.transpose(own_gammas).ravel())
            gammas_per_cell.append(np.full(bins, len(own_gammas)))
        first_bin += bins
    shapes.sort(key=lambda shape: shape[0])
    shape_parameter, shape_sample, odds, evens = ([shape[i] for shape in shapes] for i in range(4))
    factor_parameter, factor_sample, *ends = np.reshape(sorted(factors), (-1, 4)).T
    sizes, every = np.array([len(cells) for cells in nominal]), np.arange(total + 1)
    return {
        "nominal": np.concatenate(nominal),
        "cell_bins": np.arange(sizes.sum()) + (sample_bin - _starts(sizes)[:-1]).repeat(sizes),
        "sample_cell": _unsigned(_starts(sizes)[:-1]),
        "sample_bin": _unsigned(sample_bin),
        "sample_size": sizes,
        "parameter_shapes": np.searchsorted(shape_parameter, every),
        "shape_sample": _unsigned(shape_sample),
        "shape_start": _unsigned(_starts(sizes[_unsigned(shape_sample)])),
        "shape_odd": np.concatenate([[], *odds]),
        "shape_even": np.concatenate([[], *evens]),
        "parameter_factors": np.searchsorted(factor_parameter, every),
        "factor_sample": _unsigned(factor_sample),
        "factor_curve": np.ascontiguousarray(normsys_curves(*ends).T),
        "sample_gammas": _starts(np.array([len(own) for own in gammas])),
        "gamma_cell": _unsigned(np.arange(sizes.sum()).repeat(np.concatenate(gammas_per_cell))),
        "gamma_parameter": _unsigned(np.concatenate(gammas)),
    }


def normsys_curves(down: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The sextics that join 1 at α = 0 smoothly to up^α at +1 and down^−α at −1.

    Each row has the coefficients of α¹ to α⁶, then ln(up) and ln(down).
    """
    rise, fall = np.log(up), np.log(down)
    ends = [up - 1, down - 1, up * rise, -down * fall, up * rise**2, down * fall**2]
    return np.vstack([_SEXTIC_FROM_ENDS @ ends, rise, fall]).T


@lru_cache(maxsize=16)
def _offsets(size: int) -> np.ndarray:
    """The same random shifts for every fit, each followed by its opposite."""
    half = 1.5 * np.random.default_rng(0).standard_normal((_RESTARTS // 2, size))
    return np.stack([half, -half], axis=1).reshape(_RESTARTS, size)


def _unsigned(values: Sequence[Any] | np.ndarray) -> np.ndarray:
    return np.array(values, dtype=np.uint32)


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
