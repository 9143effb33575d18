"""Time every command, and its Python function, beside a floor: CPU time on one thread.

    python benchmarks/commands.py FOLDER [--only NAME ...]

FOLDER keeps the inputs between runs. A function is timed warm. A command's floor is the time that
Python takes just to import the libraries that the command loaded, and a function's is named.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from fit_speed import make, seconds  # first, since it limits the threads

# isort: split
import h5py
import numpy as np
import uproot
from matplotlib.figure import Figure

import pvstat

LIBRARIES = (
    *("click", "numpy", "numba", "scipy.optimize", "scipy.special", "uproot", "awkward", "h5py"),
    *("pyarrow.csv", "pyarrow.parquet", "matplotlib.figure", "mplhep", "torch", "xgboost", "yaml"),
)
SIZES = {
    "small": {"events": 20_000, "sm": 10_000, "pairs": (7, 3), "bins": 45, "rows": 10},
    "large": {"events": 200_000, "sm": 100_000, "pairs": (200, 40), "bins": 450, "rows": 100},
}
ANALYSIS = """
[analysis]
tagger = "alpha"
plots = false
[samples.data]
files = ["pv.root"]
[regions.central]
cuts = ["max(abs(Jet_eta)) <= 1.5"]
[regions.forward]
cuts = ["max(abs(Jet_eta)) > 1.5"]
"""
SYSTEMATICS = """
[systematics.alignment]
type = "twist"
size = 0.001
[systematics.jet_scale]
type = "scale"
size = 0.02
eta = [0, 2.8]
phi = [0, 1]
"""


class Case(NamedTuple):
    name: str
    label: str
    inputs: list
    options: dict
    floor_name: str
    floor: Callable[[], object]


def prepare(size: dict) -> None:
    events = size["events"]
    samples = {"pv.root": events, "other.root": events, "pv.h5": events, "pv.lhe": events // 4}
    for seed, (name, count) in enumerate(samples.items(), 70):
        if not Path(name).exists():
            pvstat.simulate(name, events=count, lambda_pv=0.7, seed=seed)
    for seed, name in enumerate(("sm.root", "reference.root"), 77):
        if not Path(name).exists():
            pvstat.simulate(name, process="sm", events=size["sm"], seed=seed)
    if not Path("signal.root").exists():
        pvstat.simulate("signal.root", events=events // 4, lambda_pv=1, seed=79)
    Path("analysis.toml").write_text(ANALYSIS)
    Path("systematics.toml").write_text(SYSTEMATICS)
    if not Path("tagger.npz").exists():
        pvstat.train("other.root", "tagger.npz")
    rng = np.random.default_rng(7)
    np.savetxt("f.csv", rng.normal(0.002, 1, 5 * events), header="f", comments="")
    Path("ws.json").write_text(json.dumps(make(*size["pairs"])))
    for row in range(size["rows"]):
        spec = make(5 + row % 11, row % 7, seed=100 + row)
        Path(f"row_{row}.json").write_text(json.dumps(spec))
    edges = np.geomspace(600, 6000, size["bins"] + 1)
    x = edges[:-1] / 13_000
    counts = rng.poisson(0.02 * (1 - x) ** 9 * x**-4.7 * np.diff(edges))
    table = np.transpose([edges[:-1], edges[1:], counts])
    np.savetxt("spectrum.csv", table, "%.10g", ",", header="low,high,count", comments="")


def read_root(path: str) -> Callable[[], object]:
    return lambda: uproot.open(path).values(filter_classname="TTree")[0].arrays()


def parse(*paths: object) -> Callable[[], object]:
    return lambda: [json.loads(Path(path).read_text()) for path in paths]


def bare_figure() -> None:
    figure = Figure(figsize=(14, 7), layout="constrained")
    figure.subplots(2, 2)
    figure.savefig(BytesIO(), format="pdf")


def cases(size: dict) -> Iterator[Case]:
    events, one = size["events"], {"jobs": 1}
    many, pairs = f"{events:,} events", "{} pairs, {} systematics".format(*size["pairs"])
    loaded = pvstat.load("ws.json")
    fitting, reading = ("one fit", lambda: pvstat.fit(loaded)), ("uproot", read_root("pv.root"))
    loading = ("loadtxt", lambda: np.loadtxt("f.csv", skiprows=1))
    yield Case("build", f"{5 * events:,} values, CSV", ["f.csv"], {"output": "f.json"}, *loading)
    yield Case("fit", pairs, ["ws.json"], one, "json.loads", parse("ws.json"))
    for name in ("pulls", "correlations", "impacts", "scan", "yields", "limit", "expect"):
        yield Case(name, pairs, ["ws.json"], {}, *fitting)
    rows = [f"row_{row}.json" for row in range(size["rows"])]
    parsing = ("json.loads", parse(*rows))
    yield Case("table", f"{len(rows)} workspaces", rows, one, *parsing)
    yield Case("combine", f"{len(rows)} workspaces", rows, {"output": "all.json"}, *parsing)
    yield Case("plot", pairs, ["ws.json"], {"output": "ws.pdf"}, "empty axes", bare_figure)
    for kind in ("xml", "hepdata"):
        options = {"output": kind, "format": kind}
        yield Case("export", f"{pairs}, {kind}", ["ws.json"], options, *fitting)
    yield Case("inspect", f"{many}, ROOT", ["pv.root"], one, *reading)
    bare = ("h5py", lambda: h5py.File("pv.h5")["events"][:])
    yield Case("inspect", f"{many}, HDF5", ["pv.h5"], one, *bare)
    words = ("bytes.split", lambda: Path("pv.lhe").read_bytes().split())
    yield Case("inspect", f"{events // 4:,} events, LHE", ["pv.lhe"], one, *words)
    options = {"output": "new.root", "events": events // 4, "lambda_pv": 0.7, **one}
    yield Case("simulate", f"{events // 4:,} events", [], options, *reading)
    options = options | {"events": events // 20, "max_partons": 4}
    yield Case("simulate", f"{events // 20:,} events, four partons", [], options, *reading)
    for tagger in ("nn", "alpha", "bdt", "cnn"):
        options = {"tagger": tagger, "output": "out", **one} | (
            {} if tagger == "nn" else {"plots": False}
        )
        label = f"{many}, {tagger}" + ", with the page" * (tagger == "nn")
        yield Case("search", label, ["pv.root"], options, *reading)
    quick = {"tagger": "alpha", "plots": False, "output": "quick", **one}
    for label, inputs, options in (
        ("an analysis file of two regions", [], {"config": "analysis.toml"}),
        ("two systematics", ["pv.root"], {"config": "systematics.toml"}),
    ):
        yield Case("search", f"{many}, alpha, {label}", inputs, quick | options, *reading)
    typed = {"types": "jet:3", "plots": False, "output": "out", **one}
    yield Case("search", f"{many}, nn, `types` of three jets", ["pv.root"], typed, *reading)
    yield Case("explain", f"{many}, alpha", ["quick"], one, *reading)
    yield Case("train", many, ["pv.root"], {"output": "new.npz", **one}, *reading)
    options = {"model": "tagger.npz", "output": "scored.json", **one}
    yield Case("score", many, ["pv.root"], options, *reading)
    options = {"model": "tagger.npz", "signal": "1=signal.root", **one}
    yield Case("constrain", many, ["pv.root"], options, *reading)
    options = options | {"signal": "signal.root", "share": 0.1}
    yield Case("power", many, ["pv.root"], options, *reading)
    loading = ("loadtxt", lambda: np.loadtxt("spectrum.csv", delimiter=",", skiprows=1))
    yield Case("bump", f"{size['bins']} bins", ["spectrum.csv"], one, *loading)
    peaks = {"gaussian": 0.05, "masses": "1000:4000:100", **one}
    yield Case("exclude", f"{size['bins']} bins, 31 masses", ["spectrum.csv"], peaks, *loading)
    peaks = peaks | {"masses": 2000, "toys": 50}
    yield Case("inject", f"{size['bins']} bins, 50 toys", ["spectrum.csv"], peaks, *loading)
    label, reading = f"{size['sm']:,} events", ("uproot", read_root("sm.root"))
    options = {"output": "hunted", **one}
    yield Case("hunt", label, ["sm.root"], options | {"plots": False}, *reading)
    referred = options | {"plots": False, "reference": "reference.root"}
    yield Case("hunt", f"{label}, with a reference", ["sm.root"], referred, *reading)
    yield Case("hunt", f"{label}, with the page", ["sm.root"], options, *reading)


def best_of(work: Callable[[], object], slow: float = 3) -> float:
    """Slow work is timed once."""
    first = seconds(work, 1)
    return first if first > slow else min(first, seconds(work, 1))


@cache
def import_time(libraries: str) -> float:
    return seconds(lambda: subprocess.run([sys.executable, "-c", f"import {libraries}"]), 1)


def time_command(arguments: list[str]) -> tuple[float, float]:
    """The command, and the bare import of its libraries."""
    logs = []

    def run(*words: str) -> None:
        command = [sys.executable, "-X", "importtime", *words]
        logs.append(subprocess.run(command, check=True, capture_output=True, text=True).stderr)

    own = best_of(lambda: run("-m", "pvstat", *arguments), slow=0.5)
    used = [name for name in LIBRARIES if re.search(rf"\| +{name}(\.|$)", logs[-1], re.MULTILINE)]
    return own, import_time(", ".join(used))


def measure(case: Case) -> None:
    inputs = [case.inputs] if len(case.inputs) > 1 else case.inputs
    function = best_of(lambda: getattr(pvstat, case.name)(*inputs, **case.options))
    floor = best_of(case.floor)
    flags = [
        f"--no-{key}" if value is False else f"--{key.replace('_', '-')}={value}"
        for key, value in case.options.items()
    ]
    command, imports = time_command([case.name, *case.inputs, *flags])
    print(
        f"| `{case.name}` | {case.label} | {command:.2f} | {imports:.2f} | {function:.3f} | "
        f"{floor:.2g} {case.floor_name} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="commands to time")
    parser.add_argument("--sizes", nargs="+", choices=list(SIZES), default=list(SIZES))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an install has its bytecode
    print("| Command | Input | Command, s | Imports, s | Function, s | Floor, s |")
    print("| --- | --- | ---: | ---: | ---: | --- |")
    for library in ("torch", "xgboost"):  # slow work is timed once, and must not include these
        import_module(library)
    for words in [] if options.only else (["--help"], ["example", "small"]):
        print("| `{}` | | {:.2f} | {:.2f} | | |".format(words[0], *time_command(words)), flush=True)
    top = options.folder.resolve()
    for name in options.sizes:
        (top / name).mkdir(parents=True, exist_ok=True)
        os.chdir(top / name)
        prepare(SIZES[name])
        for case in cases(SIZES[name]):
            if case.name in (options.only or [case.name]):
                measure(case)


if __name__ == "__main__":
    main()
