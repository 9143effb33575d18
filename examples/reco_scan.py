"""Figures 1, 5 and 6 of arXiv:2205.09876 after reconstruction, with merging and pile-up.

Each run adds what is missing to FOLDER. It writes a workspace for each input and λ, quality.png
(Figure 5) and outputs.png (Figures 1 and 6), and prints a table.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import published
import store
from matplotlib.figure import Figure
from reco_samples import RecoSamples

import pvstat

INPUTS = {
    "alpha": {"tagger": "alpha"},
    "jets": {},
    "substructure": {"extras": "substructure"},
    "images": {"tagger": "cnn", "images": "calo"},
}
PUBLISHED = {"jets": ("reco-jets", "nn"), "images": ("calo-images", "cnn")}
COLOURS = {"jets": "C0", "substructure": "C3", "images": "C2"}
BINS = 10


def search(samples, kind, strength, jobs):
    """The JSON of one search, with histograms of |f| for each sign of f."""
    stem = f"reco_{kind}_{strength:.1f}"
    place = samples.folder / "reco_scan" / samples.name

    def run():
        files = samples.unweighted(strength)
        result = pvstat.search(files, check_faults=False, jobs=jobs, **INPUTS[kind])
        result.workspace.save(place / "workspaces" / f"{stem}.json")
        f = result.f[result.f != 0] if result.f.any() else np.array([-1.0, 1.0])
        quantiles = np.quantile(np.abs(f), np.linspace(0, 1, BINS + 1))
        edges = {"even": np.linspace(0, np.quantile(np.abs(f), 0.999), 2 * BINS + 1)}
        histograms = {
            name: [values.tolist(), *(np.histogram(s * f, values)[0].tolist() for s in (1, -1))]
            for name, values in (edges | {"quantiles": quantiles}).items()
        }
        return result.to_dict() | histograms

    return store.kept(place / f"{stem}.json", run)


def draw_quality(results):
    figure = Figure(figsize=(7, 4.6), layout="constrained")
    panel = figure.subplots(subplot_kw={"xlabel": r"$\lambda_\mathrm{PV}$", "ylabel": "Q in ppm"})
    for number, (kind, colour) in enumerate(COLOURS.items()):
        if points := results.get(kind):
            q, error = ([1e6 * r["tagger"][k] for r in points.values()] for k in ("Q", "Q_error"))
            places = np.array([*points]) + 0.008 * (number - 1)
            panel.errorbar(places, q, error, fmt="o", markersize=4, color=colour, label=kind)
        if kind in PUBLISHED:
            values, label = published.FIGURE_5[PUBLISHED[kind]], f"{kind}, {published.CITATION}"
            panel.plot(published.LAMBDAS, values, ":", color=colour, label=label)
    panel.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    panel.legend(frameon=False)
    return figure


def draw_outputs(results, strength):
    figure = Figure(figsize=(3.2 * len(results), 5.6), layout="constrained")
    panels = figure.subplots(2, len(results), squeeze=False).T
    for (upper, lower), (kind, points) in zip(panels, results.items(), strict=True):
        result, symbol = points[strength], r"\alpha" if kind == "alpha" else "f"
        for side, (sign, colour) in enumerate(((">", "C1"), ("<", "C4")), start=1):
            style = {"color": colour, "label": f"${symbol} {sign} 0$"}
            upper.stairs(result["even"][side], result["even"][0], **style)
            counts, centres = np.array(result["quantiles"][side]), (np.arange(BINS) + 0.5) / BINS
            lower.errorbar(centres, counts, np.sqrt(counts), 0.5 / BINS, fmt="none", **style)
        title = rf"{kind}, $\lambda$ = {strength:g}: {result['significance']:.1f}$\sigma$"
        upper.set(title=title, xlabel=f"$|{symbol}|$", ylabel="Events", yscale="log")
        lower.set(xlabel=f"Quantile of $|{symbol}|$", ylabel="Events")
        upper.legend(frameon=False)
    return figure


def print_table(samples, results, strengths):
    print("| λ | σ in pb | Four partons | Events |", " | ".join(results), "|")
    print("| --- " * (4 + len(results)) + "|")
    for strength in strengths:
        (cross_section, share), cells = samples.summary(strength), []
        for result in (points[strength] for points in results.values()):
            tagger, cell = result["tagger"], f"{result['significance']:.1f}σ"
            if "Q" in tagger:
                cell += f", {1e6 * tagger['Q']:.0f} ± {1e6 * tagger['Q_error']:.0f}"
            cells.append(cell)
        events = f"{result['cut_flow']['selected']:,}"
        print(
            f"| {strength:g} | {cross_section:.0f} | {share:.1%} |",
            " | ".join([events, *cells]),
            "|",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path)
    add("--events", type=int, nargs=2, default=[100_000, 100_000], help="at λ = 0 and at λ = 1")
    add("--piece", type=int, default=10_000, help="the events of each file")
    add("--lambdas", type=float, nargs="+", choices=published.LAMBDAS, default=published.LAMBDAS)
    add("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    add("--pile-up", type=float, default=50)
    add("--scheduler", help="the address of a Dask scheduler, whose workers see FOLDER")
    arguments = parser.parse_args()

    folder, strengths = arguments.folder.resolve(), sorted(arguments.lambdas)
    with ExitStack() as stack:
        jobs = None
        if arguments.scheduler:
            from distributed import Client

            jobs = stack.enter_context(Client(arguments.scheduler))
        samples = RecoSamples(folder, arguments.events, arguments.piece, arguments.pile_up, jobs)
        results = {
            kind: {strength: search(samples, kind, strength, jobs) for strength in strengths}
            for kind in arguments.inputs
        }
    draw_quality(results).savefig(folder / "quality.png", dpi=100)
    draw_outputs(results, strengths[-1]).savefig(folder / "outputs.png", dpi=100)
    print_table(samples, results, strengths)


if __name__ == "__main__":
    main()
