"""The profile likelihood of one signal, in which the choice of function is profiled too.

This is discrete profiling (arXiv:1408.6865): at each size of the signal, the cost is that of the
function whose cost is least.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pvstat.histograms.spectrum import Spectrum
from pvstat.inference.cls import AsymptoticCls
from pvstat.resonance.backgrounds.fitting import FIXED, PENALTY, pad
from pvstat.resonance.backgrounds.model import (
    GIVEN,
    STIFF_ORDER,
    BackgroundFits,
    BackgroundModel,
    whitener,
)
from pvstat.resonance.channels import channel_model, joint_model
from pvstat.resonance.limits.options import SignalOptions
from pvstat.resonance.limits.signals import SignalModel

_LIMIT_PENALTY, _HARD_SHAPE_PENALTY = 1.5, 1.0
"""A limit must allow for terms that are too faint to be chosen, so each parameter costs less in
it than in the rule. It costs least if the shape needs more than `STIFF_ORDER` parameters."""
_SPARE_PARAMETERS = 4
_FEW_EVENTS = 25.0
"""With fewer effective events under the signal, the asymptotic formulae fail."""
_OUT_OF_REACH = 16.0
"""A function whose least cost is this much above the best changes no limit."""


def model_for(
    spectra: Sequence[Spectrum], signals: Sequence[SignalModel], options: SignalOptions
) -> BackgroundModel:
    """The background of all channels, with the functions that are best for any of the signals."""
    models = [channel_model(spectrum, options) for spectrum in spectra]
    if len(models) == 1:
        return models[0]
    costs, first = [], 0
    for model in models:
        span, first = slice(first, first + len(model.counts)), first + len(model.counts)
        own = [
            replace(s, rows=s.rows[:1, span])
            for s in signals
            if s.template[span].sum() > 1e-9 * s.template.sum()
        ]
        fitted = np.array([model.null.costs, *(SignalFit(model, signal).costs for signal in own)])
        relative = fitted - fitted.min(axis=1, keepdims=True)
        costs.append(relative.min(axis=0) - (PENALTY - _LIMIT_PENALTY) * model.functions.orders)
    return joint_model(models, costs)


@dataclass(frozen=True, eq=False)
class SignalFit:
    """The fits of one signal to `model.counts`, on each function."""

    model: BackgroundModel
    signal: SignalModel

    @cached_property
    def free(self) -> BackgroundFits:
        """The signal may be negative, until it takes away nine tenths of some bin."""
        template, null = self.signal.template, self.model.null
        floor = -0.9 / np.max(template / null.background)
        start = 1 / math.sqrt(template**2 @ (1 / (null.background + 1)))
        return self.model.fit(signal=self.signal.rows, size=start, floor=floor, starts=null.values)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.free.values[:, -1]

    @cached_property
    def costs(self) -> np.ndarray:
        """Each function's least cost with a signal of 0 or more."""
        null = self.model.null.costs
        return np.where(self.sizes > 0, np.minimum(self.free.costs, null), null)

    @property
    def chosen(self) -> int:
        """The function that the rule chooses with the signal in the model."""
        return int(self.costs.argmin())

    def best_fits(self, function: int) -> BackgroundFits:
        """The fits whose row for this function is its best with a signal of 0 or more."""
        return self.free if self.sizes[function] > 0 else self.model.null

    @property
    def background(self) -> np.ndarray:
        return self.best_fits(self.chosen).backgrounds[self.chosen]

    @property
    def discovery_q(self) -> float:
        return self.model.null.cost - float(self.costs.min())

    @cached_property
    def envelope(self) -> "SignalEnvelope":
        functions, channels = self.model.functions, len(self.model.spectra)
        order = functions.orders[self.free.best]
        penalty = _LIMIT_PENALTY if order <= STIFF_ORDER * channels else _HARD_SHAPE_PENALTY
        relief = functions.penalties * (1 - penalty / PENALTY)
        allowed = functions.orders <= order + _SPARE_PARAMETERS
        costs = np.where(allowed, self.costs - relief, np.inf)
        rows = np.argsort(costs)[: np.sum(costs <= costs.min() + _OUT_OF_REACH)]
        model = self.model.take(rows)
        model = replace(
            model,
            functions=model.functions._replace(penalties=(functions.penalties - relief)[rows]),
            starts=self.model.null.values[rows],
        )
        return SignalEnvelope(
            model=model,
            signal=self.signal,
            least_cost=float(costs.min()),
            sizes=self.sizes[rows],
            errors=self.free.signal_errors[rows],
            free_costs=(self.free.costs - relief)[rows],
            null_background=self.model.null.backgrounds[rows[0]],
            background=self.best_fits(rows[0]).backgrounds[rows[0]],
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class SignalEnvelope:
    """The functions over which a limit is profiled, with the best first."""

    model: BackgroundModel
    signal: SignalModel
    least_cost: float
    sizes: np.ndarray
    errors: np.ndarray
    free_costs: np.ndarray
    null_background: np.ndarray
    background: np.ndarray

    def estimate(self) -> tuple[float, float]:
        """The best size, and half of the range of sizes whose cost is within 1 of the least."""
        reach = self.errors * np.sqrt(np.maximum(1 - (self.free_costs - self.free_costs.min()), 0))
        ends = (self.sizes + [[-1], [1]] * reach)[:, reach > 0]
        return float(self.sizes[self.free_costs.argmin()]), float(np.ptp(ends) / 2)

    @cached_property
    def asymptotic(self) -> AsymptoticCls:
        data, asimov = self.model, replace(self.model, counts=self.null_background)
        if data.candidates[0][0].family == GIVEN:  # its constraints are centred on the fit too
            offset = pad(np.log(self.null_background))[None]
            asimov = replace(
                asimov, functions=data.functions._replace(offset=offset), starts=0 * data.starts
            )
        asimov = replace(asimov, starts=asimov.null.values)

        def q(model: BackgroundModel, size: float, least: float) -> float:
            return max(model.fit(signal=self.signal.rows, size=size, floor=FIXED).cost - least, 0.0)

        least = asimov.null.cost
        return AsymptoticCls(
            lambda size: q(data, size, self.least_cost),
            lambda size: q(asimov, size, least),
            best=max(float(self.sizes[0]), 0.0),
            guess=self.rough_limit,
        )

    def best_alone(self) -> "SignalEnvelope":
        return replace(self, model=self.model.take([0]))

    def function_at(self, size: float) -> int:
        return self.model.fit(signal=self.signal.rows, size=size, floor=FIXED).best

    @property
    def rough_limit(self) -> float:
        return 2 * float(self.errors[0]) + 2 / float(self.signal.template.sum())

    @property
    def has_few_events(self) -> bool:
        """Whether the likelihood ratio at the limit is as skewed as a count of few events."""
        signal = self.rough_limit * self.signal.template
        weights, expected = np.log1p(signal / self.background), self.background + signal
        return bool((expected @ weights**2) ** 3 < _FEW_EVENTS * (expected @ weights**3) ** 2)

    def efficient_weights(self, sizes: np.ndarray) -> np.ndarray:
        """For each size, ln(1 + signal/background), less what the best function can fake."""
        model, background = self.model.take([0]), self.background
        variances = background + model.variances(background) + 1e-9
        signals = np.outer(sizes, self.signal.template)
        weights, inverse = np.log1p(signals / variances), 1 / (variances + signals / 2)
        slopes = model.slopes(background[None]) * background
        rows = whitener(slopes, inverse, model.functions.precision[0]) @ slopes
        return (
            weights
            - np.einsum("sk,ski->si", np.einsum("ski,si->sk", rows, weights), rows) * inverse
        )
