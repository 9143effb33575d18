"""An upper limit on λ from a null sample, with a tagger that was trained on simulation.

The data give a limit on `mu`, the size of the asymmetry that the tagger predicts. Simulations at
several λ, scored by the same tagger, turn that into a limit on λ.
"""

import argparse
import tomllib
from pathlib import Path

import numpy as np
import store
from scipy.optimize import curve_fit

import pvstat

TRAINING, CALIBRATION = 0.5, (0.2, 0.3, 0.4)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--events", type=int, default=1_000_000, help="in each sample")
parser.add_argument("--extras", nargs="+", default=[], help="further inputs, such as flavour")
arguments = parser.parse_args()


def sample(strength):
    return store.sample(arguments.folder, lambda_pv=strength, events=arguments.events)


def response(strength, slope, damping):
    """The odd part of the rate starts at λ², and the even part, which divides it, grows too."""
    return slope * strength**2 / (1 + damping * strength**2)


tagger = pvstat.train(sample(TRAINING), extras=arguments.extras)
fits = [pvstat.score(sample(strength), tagger).directed for strength in CALIBRATION]
mus, errors = [fit.mu for fit in fits], [fit.mu_error for fit in fits]
for strength, mu, error in zip(CALIBRATION, mus, errors, strict=True):
    print(f"λ = {strength}: mu = {mu:.2f} ± {error:.2f}")
if mus[-1] < 5 * errors[-1]:
    raise SystemExit("The simulation does not fix mu(λ) well enough for a limit; use more events")
shape = curve_fit(response, CALIBRATION, mus, sigma=errors, bounds=(0, np.inf))[0]

config = tomllib.loads(Path(__file__).with_name("detector.toml").read_text(encoding="utf-8"))
config["variable"] = {"trained_on_data": False}
data = pvstat.score(sample(0), tagger, config=config)
limit = pvstat.limit(data.workspace)
print(f"Null sample: Z = {data.significance:.1f}")
grid = np.linspace(0, max(CALIBRATION), 401)
for name, mu in (("Observed", limit.observed), ("Expected", limit.expected[2])):
    if mu is None or mu >= response(grid[-1], *shape):
        print(f"{name}: no limit below λ = {grid[-1]:g}; use more events")
    else:
        strength = np.interp(mu, response(grid, *shape), grid)
        print(f"{name}: mu < {mu:.3f}, so |λ| < {strength:.2f} at 95% CL")
