"""How often `pvstat.limit` excludes a true signal, by an exact sum over the possible counts.

Each figure is the largest such chance, in per cent, over the signals that the counts can
exclude. A 95% limit should give at most 5. A systematic is tried in these ensembles:

- "truth varies": the true value is drawn from the constraint, and the workspace stays as it is.
- "estimate varies": the true value is fixed, and the workspace's estimate of it fluctuates.
- "control bin": a second bin with no signal measures the systematic, whose true value is fixed.
"""

import argparse
import math
import sys
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.interpolate import CubicSpline

import pvstat

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from workspace_makers import counting_experiment, mirrored, modifier, rate

BACKGROUNDS = (0.1, 0.3, 1, 3, 10, 30, 100)
SYSTEMATICS = {
    "none": (0.0, 0.0, None),
    "5% normsys": (0.05, 0.0, "normsys"),
    "30% normsys": (0.3, 0.0, "normsys"),
    "20% staterror": (0.2, 0.0, "staterror"),
    "20% on both samples": (0.2, 0.2, "normsys"),
}
"""The relative uncertainty of the background and of the signal, and the kind of the first."""
PULLS, WEIGHTS = np.polynomial.hermite_e.hermegauss(24)
WEIGHTS /= WEIGHTS.sum()


def limits_of(counts, background, systematic, asymptotic, error_of=None):
    size, on_signal, kind = systematic
    modifiers = {
        None: [],
        "normsys": [rate("background", size)],
        "staterror": [modifier("background", "staterror", [size * (error_of or background)])],
    }[kind]
    signal = [rate("signal", on_signal)] if on_signal else []
    specs = (counting_experiment(n, background, *modifiers, on_signal=signal) for n in counts)
    return np.array([pvstat.limit(spec, asymptotic=asymptotic, jobs=1).observed for spec in specs])


def factors(pulls, size, kind="normsys"):
    return np.maximum(1 + size * pulls, 1e-3) if kind == "staterror" else (1 + size) ** pulls


def counts_for(background, size):
    """Up to a dozen counts, from well below the background to well above it."""
    spread = math.sqrt(background + (size * background) ** 2)
    ends = max(background - 4 * spread, 0), background + 3 * spread + 6
    return np.unique(np.linspace(*ends, 12).round())


def truth_varies(background, systematic, asymptotic):
    """Limits rise with the count, so the chance peaks at a signal just above each count's limit."""
    size, on_signal, kind = systematic
    counts = counts_for(background, size)
    limits = limits_of(counts, background, systematic, asymptotic)
    signals = limits[:, None, None] * factors(PULLS, on_signal)[:, None]
    means = signals + background * factors(PULLS, size, kind)
    return (stats.poisson.cdf(counts[:, None, None], means) @ WEIGHTS @ WEIGHTS).max()


def estimate_varies(background, systematic, asymptotic):
    """Limits are found on a grid of counts and estimates of the background, and interpolated."""
    size, on_signal, kind = systematic
    counts, nodes = counts_for(background, size), np.linspace(-2.7, 2.7, 4)
    estimates = background * factors(nodes, size, kind)
    limits = [limits_of(counts, item, systematic, asymptotic, background) for item in estimates]
    every_count = np.arange(counts[0], counts[-1] + 1)
    pulls = stats.norm.ppf((np.arange(400) + 0.5) / 400)
    smooth = CubicSpline(nodes, CubicSpline(counts, limits, axis=1)(every_count))(pulls)
    chances = []
    for signal in np.linspace(2, 0.8 * smooth[200, -1], 300):
        excluded = smooth < signal
        if on_signal:  # a limit scales inversely with the estimate of the efficiency
            excluded = stats.norm.cdf(np.log(signal / smooth) / math.log1p(on_signal))
        chances.append(excluded.mean(axis=0) @ stats.poisson.pmf(every_count, signal + background))
    return max(chances)


def control_bin(background, asymptotic, events=400, size=0.3):
    """Limits are found on a grid of the two counts, and interpolated."""
    counts = counts_for(background, events**-0.5)
    controls = np.round(events + math.sqrt(events) * np.array([-3.5, 0, 3.5]))

    def limit(*observed):
        spec = counting_experiment(observed, [background, events], rate("b", size), signal=[1, 0])
        return pvstat.limit(spec, asymptotic=asymptotic, jobs=1).observed

    limits = [[limit(count, control) for count in counts] for control in controls]
    every_count = np.arange(counts[0], counts[-1] + 1)
    every_control = np.arange(controls[0], controls[-1] + 1)
    smooth = CubicSpline(controls, CubicSpline(counts, limits, axis=1)(every_count))(every_control)
    return max(
        stats.poisson.pmf(every_control, events)
        @ (smooth < signal)
        @ stats.poisson.pmf(every_count, signal + background)
        for signal in np.linspace(2, 0.8 * smooth[:, -1].min(), 300)
    )


def one_pair(events, asymptotic):
    counts = np.unique(np.linspace(0, events, 12).round())
    specs = (mirrored([n], [events - n], one_sided=True) for n in counts)
    limits = [pvstat.limit(spec, asymptotic=asymptotic).observed_asymmetry for spec in specs]
    return max(
        stats.binom.cdf(n, events, (1 + limit) / 2)
        for n, limit in zip(counts, limits, strict=True)
        if limit is not None
    )


def cell(study, *arguments):
    default, asymptotic = (100 * study(*arguments, choice) for choice in (False, True))
    return f"{default:.2f} ({asymptotic:.1f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backgrounds", type=float, nargs="+", default=BACKGROUNDS)
    backgrounds = parser.parse_args().backgrounds
    print("The asymptotic formulae alone are in brackets.\n")
    print("| Systematic | Ensemble | " + " | ".join(f"{b:g}" for b in backgrounds) + " |")
    for name, systematic in SYSTEMATICS.items():
        for study in (truth_varies, estimate_varies) if systematic[0] else (truth_varies,):
            cells = " | ".join(cell(study, background, systematic) for background in backgrounds)
            print(f"| {name} | {study.__name__.replace('_', ' ')} | {cells} |", flush=True)
    cells = " | ".join(cell(control_bin, background) for background in backgrounds)
    print(f"| 30% normsys | control bin | {cells} |", flush=True)
    for events in (5, 20, 100):
        print(f"One mirrored pair of {events} events: {cell(one_pair, events)}", flush=True)


if __name__ == "__main__":
    main()
