"""Time `fit` beside its peers, warm, in CPU time on one thread.

    python benchmarks/fit_speed.py 10,5 50,20 WORKSPACE WORKSPACE+PATCH

`10,5` is a random mirrored workspace of 10 pairs and 5 systematics. A peer only minimises each
hypothesis of a model that it has already built: three for a mirrored workspace, and two for any
other. pvstat does a `fit` of a loaded workspace, with its restarts and p-values, but no toys. It is
also timed with every field of the result read, and doing only what a peer does: one minimisation
of each hypothesis, from its default start. NextStat comes from PyPI, and RooFit from
conda-forge's root_base.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import copy
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import pvstat
from pvstat.inference.likelihood.minimise import minimise_from

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests"))
from workspace_makers import random_workspace  # noqa: E402

REPEATS = 100


def cpu_time():
    """Of this process, and of the commands that it has run."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def seconds(work, repeats):
    """The best of `repeats` calls, or of as many as begin within a second."""
    times = []
    while len(times) < repeats and sum(times) < 1:
        start = cpu_time()
        work()
        times.append(cpu_time() - start)
    return min(times)


def load(case):
    if not re.fullmatch(r"\d+,\d+", case):
        workspace, *patches = case.split("+")
        return pvstat.load(workspace, patch=patches)
    return pvstat.load(make(*map(int, case.split(","))))


def make(pairs, systematics, seed=None):
    rng = np.random.default_rng(seed or pairs)
    spec = random_workspace(rng, pairs, 5000, systematics, pull=0.2)
    for measurement in spec["measurements"]:  # the peers are at their best with the usual bounds
        settings = measurement["config"]["parameters"]
        settings[:] = [item for item in settings if "sys" not in item["name"]]
    return spec


def hypotheses(loaded):
    """A workspace of one measurement for each hypothesis."""
    measurements = loaded.spec["measurements"]
    if not loaded.mirrored:
        null = copy.deepcopy(measurements[0])
        config = null["config"]
        others = [item for item in config["parameters"] if item["name"] != config["poi"]]
        config["parameters"] = [*others, {"name": config["poi"], "inits": [0.0], "fixed": True}]
        measurements = [measurements[0], null]
    return [{**loaded.spec, "measurements": [item]} for item in measurements]


def in_pyhf(loaded):
    import pyhf

    workspaces = [pyhf.Workspace(spec) for spec in hypotheses(loaded)]
    models = [workspace.model() for workspace in workspaces]
    data = workspaces[0].data(models[0])
    return seconds(lambda: [pyhf.infer.mle.fit(data, model) for model in models], REPEATS)


def in_nextstat(loaded):
    import nextstat

    nextstat.set_threads(1)
    models = [nextstat.HistFactoryModel.from_workspace(json.dumps(it)) for it in hypotheses(loaded)]
    return seconds(lambda: [nextstat.fit(model) for model in models], REPEATS)


def in_roofit(loaded, backend):
    with tempfile.TemporaryDirectory() as folder:
        pvstat.export(loaded, folder)
        run = partial(subprocess.run, cwd=folder, capture_output=True, text=True, check=True)
        run(["hist2workspace", "combination.xml"])
        output = run(["root", "-l", "-b", "-q", f'{HERE}/time_in_roofit.C("{backend}")']).stdout
    return float(re.search(r"^seconds (\S+)", output, re.MULTILINE)[1])


def in_pvstat(loaded):
    """A fit; the same with every field read; only the minimisations; and a toy."""
    problem, fit = loaded.problem, partial(pvstat.fit, loaded, asymptotic=True)
    model, local = (
        problem.model,
        [item for item in (problem.null, problem.best, problem.free) if item],
    )
    pvstat.fit(loaded, toys=10)
    return (
        seconds(fit, REPEATS),
        seconds(lambda: fit().to_dict(), REPEATS),
        seconds(
            lambda: [minimise_from(model, it, model.observed, it.start) for it in local], REPEATS
        ),
        seconds(partial(pvstat.fit, loaded, toys=1000, jobs=1), 2) / 1000,
    )


PEERS = {
    "pyhf": in_pyhf,
    "nextstat": in_nextstat,
    "cpu": partial(in_roofit, backend="cpu"),
    "codegen": partial(in_roofit, backend="codegen"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    columns = ("ms", "fit", "every field", "one start", "a toy", *options.peers, "fastest / fit")
    print(f"| {' | '.join(columns)} |")
    for case in options.cases:
        loaded = load(case)
        theirs = [PEERS[name](loaded) for name in options.peers]
        ours = in_pvstat(loaded)
        cells = " | ".join(f"{1e3 * value:.3g}" for value in (*ours, *theirs))
        ratio = min(theirs, default=np.nan) / ours[0]
        print(f"| {Path(case).name} | {cells} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    main()
