"""Figure 5 of arXiv:2205.09876, Q against λ, and a table of significances.

Each run adds what is missing to FOLDER, then draws everything that is there as scan.png and
scan.tex. So curves of different sizes, or at different λ, can come from separate runs.
"""

import argparse
import json
from collections import defaultdict
from itertools import product
from pathlib import Path

import published
import store
from matplotlib.figure import Figure

INPUTS = ("truth-jets", "reco-jets", "calo-images")
COLOURS = {"nn": "C0", "bdt": "C1", "cnn": "C2"}
PRESETS = {"default": {"marker": "o"}, "paper": {"marker": "s", "markerfacecolor": "white"}}


def run(arguments):
    choices = (arguments.lambdas, arguments.inputs, arguments.taggers, arguments.presets)
    for strength, kind, tagger, preset in product(*choices):
        if (kind, tagger) not in published.FIGURE_5:
            continue
        simulation = {"lambda_pv": strength, "events": arguments.events}
        if kind != "truth-jets":
            simulation |= {"level": "reco", "pile_up": arguments.pile_up}
        options = {"tagger": tagger, "preset": preset}
        if tagger == "cnn":
            options["images"] = "calo" if kind == "calo-images" else "jets"
        store.search(arguments.folder, "scan", simulation, **options)


def read_curves(folder):
    """{(input, tagger, preset, events, pile-up): {λ: result}}, both in order."""
    curves = defaultdict(dict)
    for path in (folder / "scan").glob("*.json"):
        result = json.loads(path.read_text())
        given = result["options"]
        kind = INPUTS[("level" in given) + (given.get("images") == "calo")]
        key = kind, given["tagger"], given["preset"], given["events"], given.get("pile_up", 0)
        curves[key][given["lambda_pv"]] = result
    order = sorted(curves, key=lambda key: (INPUTS.index(key[0]), [*COLOURS].index(key[1]), key))
    return {key: dict(sorted(curves[key].items())) for key in order}


def describe(events, pile_up):
    return f"{events:,}" + (f" with pile-up {pile_up:g}" if pile_up else "")


def draw(curves, best):
    figure = Figure(figsize=(12, 4.6), layout="constrained")
    panels = dict(zip(INPUTS, figure.subplots(1, 3, sharex=True), strict=True))
    panels["truth-jets"].plot(list(best), list(best.values()), "k-", label="best possible")
    for (kind, tagger), values in published.FIGURE_5.items():
        label = f"{tagger.upper()}, {published.CITATION}, 10 million"
        panels[kind].plot(published.LAMBDAS, values, ":", color=COLOURS[tagger], label=label)
    for (kind, tagger, preset, *size), results in curves.items():
        q, error = ([1e6 * r["tagger"][key] for r in results.values()] for key in ("Q", "Q_error"))
        label = f"{tagger.upper()}, {preset} preset, {describe(*size)}"
        style = {"color": COLOURS[tagger], "linestyle": "", "markersize": 5, **PRESETS[preset]}
        panels[kind].errorbar(list(results), q, error, label=label, **style)
    for kind, panel in panels.items():
        panel.set(title=kind, xlabel=r"$\lambda_\mathrm{PV}$", ylabel="Q in ppm")
        panel.axhline(0, color="0.8", linewidth=0.8, zorder=0)
        panel.legend(frameon=False, fontsize="x-small", loc="upper left")
    return figure


def tabulate(curves):
    """Rows of text. The last column is the λ from which every point that was run reaches 5σ."""
    strengths = sorted({strength for results in curves.values() for strength in results})
    rows = [["Input", "Tagger", "Preset", "Events", *(f"{x:g}" for x in strengths), "5σ from"]]
    for (kind, tagger, preset, *size), results in curves.items():
        z = {strength: result["significance"] for strength, result in results.items()}
        reached = [x for x in z if all(z[later] >= 5 for later in z if later >= x)]
        cells = [f"{z[x]:.1f}" if x in z else "" for x in strengths]
        first = f"{reached[0]:g}" if reached else "none"
        if len(reached) == len(z):  # no lower λ was tried
            first = f"≤ {first}"
        rows.append([kind, tagger.upper(), preset, describe(*size), *cells, first])
    return rows


def latex(rows):
    symbols = str.maketrans({"σ": r"$\sigma$", "≤": r"$\le$"})
    lines = [" & ".join(row).translate(symbols) + r" \\" for row in rows]
    points = len(rows[0]) - 5
    return "\n".join(
        [
            rf"\begin{{tabular}}{{lllr{'r' * points}r}}",
            r"\toprule",
            rf"& & & & \multicolumn{{{points}}}{{c}}{{$Z$ at $\lambda_\mathrm{{PV}}$}} & \\",
            rf"\cmidrule(lr){{5-{4 + points}}}",
            *(lines[0], r"\midrule", *lines[1:], r"\bottomrule", "\\end{tabular}\n"),
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=1_000_000, help="for each λ")
    parser.add_argument("--lambdas", type=float, nargs="+", default=published.LAMBDAS)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=["truth-jets"])
    parser.add_argument("--taggers", nargs="+", choices=COLOURS, default=list(COLOURS))
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=["default"])
    parser.add_argument("--pile-up", type=float, default=0, help="the paper has 50")
    arguments = parser.parse_args()

    run(arguments)
    curves = read_curves(arguments.folder)
    if not curves:
        parser.error("only the CNN reads calo-images; add --taggers cnn")
    strengths = sorted({strength for results in curves.values() for strength in results})
    best = {x: 1e6 * store.theory(arguments.folder, x)["best_q"] for x in strengths}
    draw(curves, best).savefig(arguments.folder / "scan.png", dpi=100)
    rows = tabulate(curves)
    (arguments.folder / "scan.tex").write_text(latex(rows))
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    main()
