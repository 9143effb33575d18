"""CLs limits from the asymptotic formulae, or from toys where too few events lie under a signal."""

import math
from statistics import NormalDist

import numpy as np

from pvstat.inference.cls import curve_limits, ensemble_cls, ensemble_curve
from pvstat.resonance.limits.profile import SignalEnvelope
from pvstat.resonance.windows.sampling import make_sampler
from pvstat.resonance.windows.toys import VariedSampler, toy_parent

_SHARES = np.array([0, 0.1, 0.17, 0.24, 0.32, 0.41, 0.52, 0.65, 0.8, 1])
"""The sizes at which CLs is found, as shares of the largest."""
_DRAWN = np.array([0, 0, 0, *range(len(_SHARES))])
"""Which of them each draw of the systematics has a toy of."""
_DRAWS = 256
_PULLS = np.array([NormalDist().inv_cdf((draw + 0.5) / _DRAWS) for draw in range(_DRAWS)])


def upper_limits(
    envelope: SignalEnvelope, level: float, generator: np.random.Generator
) -> list[float | None]:
    """The observed limit and the five expected ones, by whichever method holds."""
    profiled = envelope.asymptotic.limits(level)
    if not envelope.has_few_events:
        return profiled
    # The toys keep to the best function. The choice of function loosens their limits by the
    # factor by which it loosens the asymptotic ones.
    alone = envelope.best_alone().asymptotic.limits(level)
    largest = 1.3 * max(limit or envelope.rough_limit for limit in alone)
    limits = zip(_toy_limits(envelope, largest, level, generator), profiled, alone, strict=True)
    return [toys and (toys * many / one if many and one else None) for toys, many, one in limits]


def excludes(
    envelope: SignalEnvelope, size: float, level: float, generator: np.random.Generator
) -> bool:
    """Whether the observed limit lies below `size`."""
    if envelope.has_few_events:
        return (upper_limits(envelope, level, generator)[0] or math.inf) < size
    return envelope.asymptotic.observed_log_cls(size) < math.log(level)


def _toy_limits(
    envelope: SignalEnvelope, largest: float, level: float, generator: np.random.Generator
) -> list[float | None]:
    """The observed limit and the five expected ones, sought first below `largest`.

    The toys of all sizes are pooled, and reweighted to each. Each has its systematics drawn from
    their constraints (Cousins and Highland).
    """
    model, signal = envelope.model, envelope.signal
    backgrounds, templates = envelope.background[None], signal.template[None]
    if model.is_constrained:
        backgrounds = VariedSampler(model, toy_parent(model, 0)).means(_DRAWS, generator)
    if signal.systematics:
        pulls = generator.permuted(np.tile(_PULLS, (len(signal.systematics), 1)), axis=1)
        templates = signal.varied(pulls.T)
    for _ in range(4):
        sizes = largest * _SHARES
        means = backgrounds[:, None] + sizes[:, None] * templates[:, None] + 1e-12
        toys = _draw(means[:, _DRAWN].swapaxes(1, 2), generator)
        signals = np.outer(templates.sum(axis=1), sizes)[..., None]
        logs = np.hstack(np.log(means / means[:, :1]) @ toys - signals)
        logs -= logs.max(axis=0)
        logs -= np.log(np.bincount(_DRAWN) @ np.exp(logs))
        weights = -envelope.efficient_weights(sizes)
        q, observed = np.hstack(weights @ toys), weights @ model.counts
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        rows = (ensemble_cls(observed[j], q[j], logs[j], logs[0]) for j in range(len(sizes)))
        limits = curve_limits(ensemble_curve(sizes, rows), level)
        if None not in limits:
            break
        largest *= 1.6
    return limits


def _draw(means: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Counts by draw of the systematics, bin and toy. With none, one draw has all the toys."""
    if len(means) > 1:
        return generator.poisson(means).astype(float)
    return make_sampler(means.ravel()).draw(_DRAWS, generator).T.reshape(1, means.shape[1], -1)
