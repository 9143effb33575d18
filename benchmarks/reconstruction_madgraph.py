"""Merge MadGraph's events at λ = 0 in plain Pythia, as the paper does, with no code of pvstat's.

    python benchmarks/simulation_madgraph.py events FOLDER --events 500 \\
        --groups pp_jjj gq_gggq qq_ggqq gg_gggg --set dynamical_scale_choice -1
    python benchmarks/reconstruction_madgraph.py FOLDER

The jets are made of stable particles, with no detector. Each file is showered several times.
"""

import argparse
import gzip
import tempfile
from pathlib import Path

import numpy as np
import pythia8mc

# How often each group counts: qg equals gq, and the three make 89.1% of four partons.
GROUPS = {"pp_jjj": 1, "gq_gggq": 2 / 0.891, "qq_ggqq": 1 / 0.891, "gg_gggg": 1 / 0.891}
SETTINGS = (
    "Merging:doKTMerging = on",
    "Merging:nJetMax = 1",
    "Merging:Process = pp>jjj",
    "Merging:TMS = 200",
    "Merging:Dparameter = 0.4",
    "Merging:includeWeightInXsection = off",
    "Beams:frameType = 4",
    "Print:quiet = on",
)


def cross_sections(packed, repeats):
    """In pb: before the shower, and after merging and the selection with its error."""
    head, rest = gzip.decompress(packed.read_bytes()).decode().split("</init>")
    body, count = rest.split("</LesHouchesEvents>")[0].rstrip(), rest.count("<event")
    pythia, finder = pythia8mc.Pythia("", False), pythia8mc.SlowJet(-1, 0.4, 220.0, 5.0)
    with tempfile.NamedTemporaryFile("w", suffix=".lhe") as file:
        print(
            head, "</init>", body * repeats, "\n</LesHouchesEvents>", sep="", file=file, flush=True
        )
        for setting in (*SETTINGS, f"Beams:LHEF = {file.name}"):
            pythia.readString(setting)
        pythia.init()
        weights = np.zeros(count * repeats)
        for number in range(len(weights)):
            if pythia.next() and finder.analyze(pythia.event):
                central = sum(abs(finder.p(jet).eta()) < 2.8 for jet in range(finder.sizeJet()))
                weights[number] = pythia.infoPython().mergingWeight() * (central >= 3)
    total = float(head.split("<init>")[1].splitlines()[2].split()[0])
    means = weights.reshape(repeats, count).mean(0)
    return total * np.array([1, means.mean(), means.std() / np.sqrt(count)])


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("folder", type=Path)
parser.add_argument("--repeats", type=int, default=2)
options = parser.parse_args()
three, *groups = (
    factor
    * cross_sections(
        options.folder / name / "Events/run_01/unweighted_events.lhe.gz", options.repeats
    )
    for name, factor in GROUPS.items()
)
four = [*np.sum(groups, axis=0)[:2], np.linalg.norm([group[2] for group in groups])]
for name, (before, after, error) in {"Three": three, "Four": four}.items():
    print(f"{name} partons: {before:.1f} pb, and {after:.1f} ± {error:.1f} pb merged and selected")
print(f"Four partons make {four[0] / (three[0] + four[0]):.1%} before the shower, ", end="")
print(f"and {four[1] / (three[1] + four[1]):.1%} after")
