"""The CPU time of 100 masses at three widths, against pyhf on the exported workspaces."""

import argparse
import time

import numpy as np
import pyhf

import pvstat


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spectrum")
    parser.add_argument("--masses", type=float, nargs=2, default=(1500, 7000))
    parser.add_argument("--peer-points", type=int, default=6, help="how many pyhf is timed on")
    options = parser.parse_args()
    scan = {"gaussian": (0.02, 0.07, 0.15), "masses": np.linspace(*options.masses, 100), "jobs": 1}
    pvstat.exclude(options.spectrum, **scan | {"masses": options.masses})  # loads the kernels
    start = time.process_time()
    result = pvstat.exclude(options.spectrum, **scan)
    ours, by_toys = time.process_time() - start, sum(p.method == "toys" for p in result.points)
    print(f"pvstat: {ours:.2f} s for {len(result.points)} points, {by_toys} of them by toys")
    asymptotic, times = [p for p in result.points if p.method == "asymptotic"], []
    for index in np.linspace(0, len(asymptotic) - 1, options.peer_points + 2).astype(int)[1:-1]:
        point = asymptotic[index]
        workspace, start = pyhf.Workspace(result.workspace(point.name)), time.process_time()
        model = workspace.model()
        observed, _ = pyhf.infer.intervals.upper_limits.upper_limit(workspace.data(model), model)
        times.append(time.process_time() - start)
        print(f"{point.name}: {observed:.4g} in {times[-1]:.1f} s, against {point.observed:.4g}")
        own = pvstat.limit(result.workspace(point.name), asymptotic=True).observed
        pyhf.set_backend("numpy", "minuit")  # SciPy's default can stop short of these minima
        cls = pyhf.infer.hypotest(own, workspace.data(model), model)
        pyhf.set_backend("numpy", "scipy")
        print(f"  `limit` of the workspace is {own:.4g}, where Minuit's CLs is {cls:.5f}")
    theirs = np.mean(times) * len(result.points)
    print(f"pyhf: about {theirs:.0f} s for all, which is {theirs / ours:.0f} times as long")


if __name__ == "__main__":
    main()
