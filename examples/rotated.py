"""Appendix A.4 of arXiv:2205.09876: couplings that are fixed in space, while the Earth turns.

Searches the same events twice: with the Earth's angle as an input, and blind to it.
"""

import argparse
from pathlib import Path

import numpy as np
import store
import uproot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--events", type=int, default=3_000_000)
parser.add_argument("--lambda-pv", type=float, default=1.0)
arguments = parser.parse_args()

simulation = {"lambda_pv": arguments.lambda_pv, "events": arguments.events, "rotated": True}
with uproot.open(store.sample(arguments.folder, **simulation)) as file:
    truth = file["Events"].arrays(["theta", "log_odds"], library="np")
counts = np.unique(truth["theta"], return_counts=True)[1]
print(f"Events in the busiest of {len(counts)} angles: {counts.max()}; quietest: {counts.min()}")

# Equation 12 with the true log-odds, which unlike the taggers also know the event's azimuth.
terms = 1e6 * (np.log(2) - np.logaddexp(0, -truth["log_odds"]))
print(f"True log-odds:     Q = {terms.mean():.1f} ± {terms.std() / len(terms) ** 0.5:.1f} ppm")

for name, extras in {"With the angle:": ["theta"], "Without the angle:": []}.items():
    result = store.search(arguments.folder, "rotated", simulation, extras=extras)
    q, error = (1e6 * result["tagger"][key] for key in ("Q", "Q_error"))
    print(f"{name:18} Q = {q:.1f} ± {error:.1f} ppm, Z = {result['significance']:.1f}")
