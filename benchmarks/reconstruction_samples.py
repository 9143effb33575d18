"""Check the samples that examples/reco_scan.py left in FOLDER: merging, and substructure."""

import argparse
from pathlib import Path

import awkward as ak
import numpy as np
import uproot
from matplotlib.figure import Figure
from scipy.stats import chi2, mannwhitneyu

MERGING_SCALE = 200
EDGES = MERGING_SCALE * np.exp(0.05 * np.arange(-14, 7))


def fourth_jet(panel, events):
    """Draw the fourth jet's pT. Fit it with a quadratic in ln pT, and a step.

    The spectrum has a knee at the cut on the third jet, so that cut is moved to the spectrum's end.
    """
    events = events[events.Jet_pt[:, 2] > EDGES[-1]]
    pt = ak.to_numpy(ak.fill_none(ak.pad_none(events.Jet_pt, 4)[:, 3], 0))
    for partons, colour in ((3, "C0"), (4, "C1")):
        own = np.histogram(pt[events.partons == partons], EDGES)[0]
        panel.stairs(own, EDGES, color=colour, label=f"{partons} partons")
    counts, centres = np.histogram(pt, EDGES)[0], np.sqrt(EDGES[1:] * EDGES[:-1])
    panel.errorbar(centres, counts, np.sqrt(counts), fmt="k.", label="merged")
    panel.axvline(MERGING_SCALE, color="0.7", linestyle=":")
    panel.set(xlabel="Fourth jet's $p_T$ in GeV", ylabel="Events")
    panel.legend(frameon=False)
    x, roots = np.log(centres / MERGING_SCALE), np.sqrt(counts)
    design = np.c_[np.vander(x, 3), x > 0] * roots[:, None]
    fitted, residual, *_ = np.linalg.lstsq(design, roots * np.log(counts))
    error = np.sqrt(np.linalg.inv(design.T @ design)[-1, -1])
    p_value = chi2.sf(residual[0], len(x) - len(fitted))
    print(
        f"  step at the merging scale: {fitted[-1]:+.1%} ± {error:.1%}; the fit's p = {p_value:.2f}"
    )


def separation(events):
    hard = events.Jet_pt > 220
    flavour = ak.flatten(events.Jet_partonFlavour[hard])
    for name in ("width", "tracks", "constituents"):
        values = ak.flatten(events[f"Jet_{name}"][hard])
        gluons, quarks = values[flavour == 21], values[(flavour != 21) & (flavour != 0)]
        area = mannwhitneyu(gluons, quarks).statistic / (len(gluons) * len(quarks))
        means = f"quarks {ak.mean(quarks):.3g}, gluons {ak.mean(gluons):.3g}"
        print(f"  {name}: {means}, ROC area {area:.2f}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
folder = parser.parse_args().folder

figure = Figure(figsize=(9, 3.8), layout="constrained")
for strength, panel in enumerate(figure.subplots(1, 2)):
    files = f"{folder}/samples/reco_{strength}_*.root:Events"
    events = uproot.concatenate(files, filter_name=["Jet_*", "partons"])
    print(f"λ = {strength}: {len(events):,} events")
    panel.set_title(rf"$\lambda$ = {strength}")
    fourth_jet(panel, events)
    separation(events)
figure.savefig(folder / "merging.png", dpi=100)
