"""Time `fit` beside pyhf and NextStat (pip install nextstat), in CPU time on one thread.

The peers fit the three measurements of a model that is already built, as pvstat fits a workspace
that is already loaded. A NextStat toy is one fit of `parity_even`; a pvstat toy is all three.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyhf

import pvstat

REPOSITORY = Path(__file__).parent.parent
sys.path.append(str(REPOSITORY / "tests"))
from workspace_makers import random_workspace  # noqa: E402

SIZES = ((10, 5), (50, 20), (100, 50))


def seconds(work: Callable[[], object], repeats: int) -> float:
    def now() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    best = np.inf
    for _ in range(repeats):
        start = now()
        work()
        best = min(best, now() - start)
    return best


def process_seconds(program: str, path: Path, repeats: int) -> float:
    command = [Path(sys.executable).with_name(program), "fit", path]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True), repeats)


def make(pairs: int, systematics: int) -> dict:
    spec = random_workspace(np.random.default_rng(pairs), pairs, 5000, systematics, pull=0.2)
    for measurement in spec["measurements"]:  # the peers are at their best with the usual bounds
        settings = measurement["config"]["parameters"]
        settings[:] = [item for item in settings if "sys" not in item["name"]]
    return spec


def compare(pairs: int, systematics: int, folder: Path) -> None:
    import nextstat

    spec = make(pairs, systematics)
    loaded, workspace = pvstat.load(spec), pyhf.Workspace(spec)
    q = pvstat.fit(loaded, toys=1000).free.q
    ours = seconds(lambda: pvstat.fit(loaded), 50)

    models = [workspace.model(measurement_name=name) for name in workspace.measurement_names]
    data = workspace.data(models[0])
    in_pyhf = seconds(lambda: [pyhf.infer.mle.fit(data, model) for model in models], 1)

    nextstat.set_threads(1)
    singles = [json.dumps({**spec, "measurements": [item]}) for item in spec["measurements"]]
    peers = [nextstat.HistFactoryModel.from_workspace(text) for text in singles]
    _, even, free = (nextstat.fit(model) for model in peers)
    in_nextstat = seconds(lambda: [nextstat.fit(model) for model in peers], 3)

    toys = 2000 // systematics**2 + 10
    our_rate = 20_000 / seconds(lambda: pvstat.fit(loaded, toys=20_000, jobs=1), 3)
    peer_rate = toys / seconds(
        lambda: nextstat.fit_toys(peers[1], even.parameters, n_toys=toys, seed=1), 3
    )

    (path := folder / "workspace.json").write_text(json.dumps(spec))
    print(f"\n{pairs} pairs, {systematics} systematics")
    print(f"  free q: {q:.3f}; NextStat {2 * (even.nll - free.nll):.3f}")
    print(
        f"  fit: {1e3 * ours:.2f} ms; pyhf {in_pyhf:.2f} s ({in_pyhf / ours:.0f}x); "
        f"NextStat {1e3 * in_nextstat:.1f} ms ({in_nextstat / ours:.1f}x)"
    )
    print(
        f"  toys a second: {our_rate:.0f}; NextStat {peer_rate:.1f} ({our_rate / peer_rate:.0f}x)"
    )
    compare_processes(path, 5 if pairs < 50 else 2)


def compare_processes(path: Path, repeats: int) -> None:
    ours, theirs = process_seconds("pvstat", path, 5), process_seconds("pyhf", path, repeats)
    print(f"  process: {ours:.2f} s; pyhf {theirs:.2f} s ({theirs / ours:.1f}x)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, default=len(SIZES), help="how many sizes to run")
    options = parser.parse_args()
    warnings.simplefilter("ignore", DeprecationWarning)
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES[: options.sizes]:
            compare(*size, Path(folder))
    for name in ("42_against_19.json", "small.json"):
        print(f"\nworkspaces/{name}")
        compare_processes(REPOSITORY / "workspaces" / name, 5)
    spec = make(1000, 200)
    loading, loaded = seconds(lambda: pvstat.load(spec), 2), pvstat.load(spec)
    fitting = seconds(lambda: pvstat.fit(loaded), 3)
    print(f"\n1000 pairs, 200 systematics\n  load: {loading:.2f} s; fit: {fitting:.2f} s")


if __name__ == "__main__":
    main()
