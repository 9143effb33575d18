"""Stand in for an experiment: simulated jets in MeV, under names that pvstat does not know."""

import argparse
import tempfile
from pathlib import Path

import uproot

import pvstat

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", type=Path)
parser.add_argument("--lambda-pv", type=float, required=True)
parser.add_argument("--events", type=int, required=True)
parser.add_argument("--seed", type=int, required=True)
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    path = Path(scratch, "partons.root")
    pvstat.simulate(
        path, lambda_pv=arguments.lambda_pv, events=arguments.events, seed=arguments.seed
    )
    with uproot.open(path) as file:
        jets = file["Events"].arrays(filter_name="Jet_*")

pt, uncertainty = 1000 * jets["Jet_pt"], 0.01 + 0.005 * abs(jets["Jet_eta"])
branches = {
    "smallR_pt_calibrated": pt,
    "smallR_pt_scale_up": pt * (1 + uncertainty),
    "smallR_pt_scale_down": pt * (1 - uncertainty),
    "smallR_eta": jets["Jet_eta"],
    "smallR_phi": jets["Jet_phi"],
}
with uproot.recreate(arguments.output) as file:
    file.mktree("nominal", branches)
