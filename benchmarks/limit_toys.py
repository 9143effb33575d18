"""CLs at `limit`'s observed and median limits, from plain frequentist toys. It should be 0.05.

    python benchmarks/limit_toys.py WORKSPACE WORKSPACE+PATCH

`limit` weights one set of toys to every signal, and interpolates q̃. Here each hypothesis has toys
of its own, and each toy is fitted with restarts at the very signal that is tested.
"""

import argparse
from pathlib import Path

from fit_speed import load  # first, since it limits the threads

# isort: split
import numpy as np

import pvstat
from pvstat.inference.likelihood.minimise import minimise, predict
from pvstat.inference.likelihood.model import Data
from pvstat.inference.pvalues.null import null_distribution


def q_tilde(problem, signal, data):
    held = minimise(problem.model, problem.best.fixing(problem.poi, signal), data)
    allowed = problem.best.limiting(problem.poi, 0, signal)
    return max(2 * (held.value - minimise(problem.model, allowed, data, [held.x]).value), 0)


def toy_statistics(problem, signal, true_signal, toys, rng):
    model = problem.model
    truth = minimise(model, problem.best.fixing(problem.poi, true_signal), model.observed).x
    distribution = null_distribution(problem, truth, predict(model, truth).expected)
    rows = zip(*distribution.data(distribution.draw(rng, toys)), strict=True)
    return np.array([q_tilde(problem, signal, Data(*row)) for row in rows])


def plain_cls(problem, signal, is_observed, toys, rng):
    with_signal, without = (toy_statistics(problem, signal, s, toys, rng) for s in (signal, 0))
    q = q_tilde(problem, signal, problem.model.observed) if is_observed else np.median(without)
    counts = np.sum(with_signal >= q), np.sum(without >= q)
    ratio = counts[0] / counts[1]
    return f"{ratio:.3f} ± {ratio * np.sqrt(sum(1 / n - 1 / toys for n in counts)):.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--toys", type=int, default=3000)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    print("| Workspace | Observed limit | CLs there | Median limit | CLs there |")
    for case in options.cases:
        workspace = load(case)
        result, cells = pvstat.limit(workspace, jobs=1), []
        for signal, is_observed in ((result.observed, True), (result.expected[2], False)):
            cls = plain_cls(workspace.problem, signal, is_observed, options.toys, rng)
            cells += [f"{signal:.3f}", cls]
        print(f"| {Path(case).name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
