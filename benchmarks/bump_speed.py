"""Toys a CPU-second on one thread, against pyBumpHunter, whose toys skip the fit."""

import argparse
import contextlib
import io
import time

import numpy as np
from bump_shapes import spectrum
from pyBumpHunter import BumpHunter1D

import pvstat

SIZES = ((60, (2, 6)), (60, (2, 30)), (120, (2, 6)), (120, (2, 60)))


def rate(toys, function, *arguments, **options):
    start = time.process_time()
    function(*arguments, toys=toys, **options)
    return toys / (time.process_time() - start)


def peer(counts, edges, expected, widths, toys):
    hunter = BumpHunter1D(
        width_min=widths[0], width_max=widths[1], npe=toys, bins=edges, nworker=1, seed=0
    )
    with contextlib.redirect_stdout(io.StringIO()):
        hunter.bump_scan(counts, expected, is_hist=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toys", type=int, default=30_000, help="pyBumpHunter runs a fiftieth")
    parser.add_argument("--events", type=float, default=1e5)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    print("| Bins, widths | pyBumpHunter | Given background | Refit | Refit, 3σ excess |")
    print("| --- " * 5 + "|")
    for bins, widths in SIZES:
        edges, expected = spectrum("dijet, 4 parameters", options.events, bins)
        counts = np.random.default_rng(0).poisson(expected)
        # Toys have most to do when the data's window was masked, for then theirs may be too.
        excess = np.round(expected)
        window = slice(bins // 2, bins // 2 + 3)
        excess[window] += np.round(3.7 * expected[window] / np.sqrt(expected[window].sum()))
        common = {"widths": widths, "jobs": 1}
        pvstat.bump((excess, edges), **common)
        rates = [
            (
                rate(options.toys // 50, peer, counts, edges, expected, widths),
                rate(options.toys, pvstat.bump, (counts, edges), background=expected, **common),
                rate(options.toys, pvstat.bump, (counts, edges), **common),
                rate(options.toys, pvstat.bump, (excess, edges), **common),
            )
            for _ in range(options.repeats)
        ]
        theirs, *ours = np.max(rates, axis=0)
        cells = " | ".join(f"{round(one, -3):,.0f} ({one / theirs:.0f}×)" for one in ours)
        print(f"| {bins}, {widths[0]}–{widths[1]} | {theirs:,.0f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
