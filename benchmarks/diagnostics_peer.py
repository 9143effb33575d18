"""Hold the diagnostics against cabinetry and pyhf: their answers, or their CPU time.

    python benchmarks/diagnostics_peer.py agree WORKSPACE [--ranked N]
    python benchmarks/diagnostics_peer.py speed [--patience SECONDS]

cabinetry is stopped when its patience runs out, which makes the ratio a lower bound.
"""

import argparse
import json
import logging
import signal
import sys
from functools import partial
from pathlib import Path

import cabinetry
import numpy as np
from fit_speed import make, seconds

import pvstat

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import cabinetry_peer as peer


def agree(path: Path, ranked: int) -> None:
    spec = json.loads(path.read_text())
    model, data, fitted = peer.best_fit(spec)
    poi = model.config.poi_index
    result = pvstat.impacts(spec)
    gaps = [
        (item.value - fitted.bestfit[at], item.error - fitted.uncertainty[at])
        / np.array(item.error)
        for item in result.impacts
        for at in [fitted.labels.index(item.name)]
    ]
    print("largest gap in values and in errors, in σ:", np.abs(gaps).max(axis=0).round(4))
    # cabinetry skips a parameter with no uncertainty, which is how to rank only a few.
    chosen = dict(list(peer.impacts_of(result).items())[:ranked])
    wanted = np.array([label in chosen for label in fitted.labels])
    prefit = cabinetry.model_utils.prefit_uncertainties(model) * wanted
    cabinetry.model_utils.prefit_uncertainties = lambda _: prefit
    theirs = peer.ranking(model, data, fitted._replace(uncertainty=fitted.uncertainty * wanted))
    gap = max(abs(ours - theirs[name]).max() for name, ours in chosen.items())
    print(f"largest gap in {len(chosen)} impacts, in σ: {gap / fitted.uncertainty[poi]:.4f}")
    limits = pvstat.limit(spec)
    for index, mu in enumerate([limits.observed, *limits.expected]):
        print(f"pyhf's CLs at our limit {mu:.5g}: {peer.cls_at(model, data, mu)[index]:.5f}")


def speed(patience: float) -> None:
    def give_up(*_: object) -> None:
        raise TimeoutError

    def patiently(function) -> None:
        signal.setitimer(signal.ITIMER_PROF, patience)
        with peer.quietly():
            function(model, data)

    signal.signal(signal.SIGPROF, give_up)
    spec = make(50, 20)
    loaded, (model, data) = pvstat.load(spec), cabinetry.model_utils.model_and_data(spec)
    limits = pvstat.limit(loaded)
    # Minuit fails at the far end of cabinetry's default bracket, so it gets a close one.
    bracket = (limits.expected[0] / 2, 2 * max(limits.observed, limits.expected[-1]))
    for ours, theirs in (
        (pvstat.impacts, cabinetry.fit.ranking),
        (pvstat.limit, partial(cabinetry.fit.limit, bracket=bracket)),
    ):
        our_time = seconds(lambda ours=ours: ours(loaded), 5)
        try:
            bound, their_time = "", seconds(lambda theirs=theirs: patiently(theirs), 1)
        except TimeoutError:
            bound, their_time = "over ", patience
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(
            f"{ours.__name__}: {our_time:.3f} s; cabinetry {bound}{their_time:.0f} s "
            f"({bound}{their_time / our_time:.0f}x)",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=["agree", "speed"])
    parser.add_argument("workspace", type=Path, nargs="?")
    parser.add_argument("--ranked", type=int, default=1000, help="how many impacts to compare")
    parser.add_argument("--patience", type=float, default=60)
    options = parser.parse_args()
    logging.disable()
    if options.study == "agree":
        agree(options.workspace, options.ranked)
    else:
        speed(options.patience)
