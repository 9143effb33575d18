"""Figures 9 and 10 of arXiv:2205.09876: what the partons' flavours and helicities add to Q.

Figure 10 is the same scan with `--lambdas 0 0.05 0.1 0.15 0.2`. Writes FOLDER/flavour.png.
"""

import argparse
from pathlib import Path

import published
import store
from matplotlib.figure import Figure

EXTRAS = {
    "momenta": [],
    "with flavours": ["flavour"],
    "with helicities": ["helicity"],
    "with both": ["flavour", "helicity"],
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--events", type=int, default=1_000_000, help="for each λ")
parser.add_argument("--lambdas", type=float, nargs="+", default=published.LAMBDAS)
arguments = parser.parse_args()

figure = Figure(figsize=(6, 4.2), layout="constrained")
axes = figure.subplots()
shown = sum(strength <= max(arguments.lambdas) for strength in published.LAMBDAS)
label = f"with flavours, {published.CITATION}"
axes.plot(published.LAMBDAS[:shown], published.WITH_FLAVOURS[:shown], "C1:", label=label)

for number, (name, extras) in enumerate(EXTRAS.items()):
    q, errors = [], []
    for strength in arguments.lambdas:
        simulation = {"lambda_pv": strength, "events": arguments.events}
        result = store.search(arguments.folder, "flavour", simulation, extras=extras)
        q.append(1e6 * result["tagger"]["Q"])
        errors.append(1e6 * result["tagger"]["Q_error"])
        print(
            f"{name:15} λ = {strength:<4g} Q = {q[-1]:5.0f} ± {errors[-1]:3.0f} ppm, "
            f"Z = {result['significance']:.1f}"
        )
    axes.errorbar(arguments.lambdas, q, errors, fmt=f"C{number}o-", markersize=4, label=name)

axes.set(xlabel=r"$\lambda_\mathrm{PV}$", ylabel="Q in ppm", title=f"{arguments.events:,} events")
axes.legend(frameon=False)
figure.savefig(arguments.folder / "flavour.png", dpi=100)
