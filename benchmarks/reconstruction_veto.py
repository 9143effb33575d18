"""Finish every event, and count the selected ones that the early veto would have ended.

The veto does nothing else to an event, so that share bounds the change in every distribution.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

from pvstat.simulation.partons.generate import generate_partons
from pvstat.simulation.partons.phase_space import PartonModel
from pvstat.simulation.partons.sampler import adapt
from pvstat.simulation.reconstruction.forecast import Forecast, Forecaster
from pvstat.simulation.reconstruction.generate import detect, minimum_bias
from pvstat.simulation.reconstruction.shower import EarlyVeto, shower


@dataclass(frozen=True)
class Finished(Forecast):
    """A forecast that ends no event, and remembers whether the true one would let it go on."""

    goes_on: bool


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--events", type=int, default=2500, help="hard events, for each pile-up")
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()

rng, model = np.random.default_rng(arguments.seed), PartonModel(1.0, False, 200.0, 3.2)
for pile_up in (0, 50):
    collisions = minimum_bias(arguments.seed, 400) if pile_up else None
    forecaster = Forecaster(pile_up, collisions, rng)

    def forecast(event, forecaster=forecaster, collisions=collisions, pile_up=pile_up):
        if found := forecaster(event):
            return Finished(True, found.pile_up, found.jets, found.pulls, found.may_pass)
        deposits = collisions.overlay(pile_up, 1, rng).deposits()[0] if pile_up else 0.0
        return Finished(True, deposits, np.zeros((3, 0)), np.zeros(0), False)

    veto = EarlyVeto(forecast, np.zeros(arguments.events))
    partons, _ = generate_partons([adapt(model)], arguments.events, rng)
    goes_on, passes = [], []
    for _, particles, forecasts in shower(partons, model, veto, int(rng.integers(2**62))):
        jets, _ = detect(particles, forecasts, rng)
        passes += list(jets.count((jets.pt > 220) & (np.abs(jets.eta) < 2.8)) >= 3)
        goes_on += [found.goes_on for found in forecasts]
    lost, selected = np.count_nonzero(np.greater(passes, goes_on)), np.count_nonzero(passes)
    print(
        f"pile-up {pile_up}: {np.mean(goes_on):.1%} go on and {np.mean(passes):.1%} pass; "
        f"{lost} of {selected:,} are lost, "
        f"below {binomtest(lost, selected, alternative='less').proportion_ci().high:.1%} at 95%",
        flush=True,
    )
