"""Compare pp → 4 partons at λ = 0 with MadGraph: squared amplitudes, cross-sections and speed.

    micromamba create -y -p ./madgraph -c conda-forge mg5amcnlo
    micromamba run -p ./madgraph python benchmarks/simulation_madgraph.py squares FOLDER
    micromamba run -p ./madgraph python benchmarks/simulation_madgraph.py events FOLDER

`squares` also writes the values that tests/simulation/madgraph_squares.json holds.
"""

import argparse
import gzip
import json
import math
import os
import re
import resource
import subprocess
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np

from pvstat.simulation.amplitudes.subprocesses import (
    GLUON,
    channel_squares,
    directions,
    subprocesses,
)
from pvstat.simulation.partons.densities import FLAVOURS, momentum_densities, strong_coupling
from pvstat.simulation.partons.phase_space import PartonModel, map_cube, unfold
from pvstat.simulation.partons.rates import incoming_pairs, luminosities
from pvstat.simulation.partons.sampler import MonteCarloMean, adapt

CODES = {"g": GLUON, "d": 1, "u": 2, "s": 3, "c": 4, "d~": -1, "u~": -2, "s~": -3, "c~": -4}
# q is any quark or antiquark. With "q g", which equals "g q", these are all the subprocesses.
GROUPS = ("gq_gggq", "qq_ggqq", "gg_gggg", "gq_gqqq", "gg_ggqq", "qq_qqqq", "gg_qqqq", "qq_gggg")
THREE_PARTONS = "pp_jjj"
DRIVER = """
      program square
      double precision p(0:3, 6), answer
      call setpara('param_card.dat')
   10 read (*, *, end=20) p
      call smatrix(p, answer)
      write (*, '(a, e25.17)') 'square', answer
      goto 10
   20 end
"""
DENSITIES = """
      program density
      double precision x, scale, xf(-6:7)
      integer code
      call NNPDFDriver('NNPDF23_lo_as_0130_qed_mem0.grid')
      call NNinitPDF(0)
   10 read (*, *, end=20) code, x, scale
      call NNevolvePDF(x, scale, xf)
      write (*, '(a, e25.17)') 'density', xf(mod(code, 21))
      goto 10
   20 end
"""
COMPILE = "gfortran -w -ffixed-line-length-132 square.f matrix.f -L../../lib -ldhelas -lmodel"
ALPHA_S = 0.118  # in MadGraph's parameter card
# The scale is H_T/2. The default densities are NNPDF2.3 LO, with α_s(M_Z) = 0.130.
RUN_CARD = {"ptj": 200, "etaj": 3.2, "drjj": 0.4, "dynamical_scale_choice": 3, "use_syst": False}
# New compilers refuse some of MadGraph's formats. It adds its own optimisation flags to these.
ENVIRONMENT = os.environ | {"FFLAGS": "-w -fPIC -std=legacy"}


def madgraph(folder, *commands):
    """What MadGraph prints, and the CPU-seconds that it takes."""
    settings = ("set auto_update 0", "set automatic_html_opening False", "set run_mode 0")
    (folder / "commands").write_text("\n".join([*settings, *commands, ""]))
    before, log = resource.getrusage(resource.RUSAGE_CHILDREN), folder / "log"
    with log.open("w") as file:
        subprocess.run(
            ["mg5_aMC", "commands"], cwd=folder, env=ENVIRONMENT, stdout=file, check=True
        )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return log.read_text(), after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def unordered(codes):
    return *sorted(codes[:2]), *sorted(codes[2:])


def squares(options):
    rng, model, folder = np.random.default_rng(1), PartonModel(0, partons=4), options.folder
    points, volume = map_cube(rng.uniform(0, 0.8, (9, 400)), model)
    momenta = unfold(points.take(np.flatnonzero(volume)[:10]), model, rng).momenta()
    physical = momenta * directions(6)[:, None, None]
    text = "".join(
        " ".join(map(repr, p.ravel().tolist())) + "\n" for p in physical.transpose(2, 0, 1)
    )
    ours, table = channel_squares(momenta, np.zeros((3, 10))), subprocesses(6)
    madgraph(folder, "generate p p > j j j j QED=0", "output standalone squares -f")
    subprocess.run(["make", "-s"], cwd=folder / "squares" / "Source", check=True)
    rows = {tuple(codes): row for row, codes in enumerate(table.flavours.tolist())}
    stored, differences = {}, {}
    for own in sorted(folder.glob("squares/SubProcesses/P*")):
        (own / "square.f").write_text(DRIVER)
        subprocess.run(COMPILE.split(), cwd=own, check=True)
        printed = subprocess.check_output(["./a.out"], cwd=own, input=text, text=True)
        averaged = np.array(re.findall(r"^square +(\S+)", printed, re.MULTILINE), float)
        names = re.findall(r"Process: ([gduscx~ >]+)", (own / "matrix.f").read_text())
        listed = [[CODES[p] for p in name.replace(">", "").split()] for name in names]
        for codes in listed:
            # MadGraph averages over the incoming states, and divides by the rest's permutations.
            identical = math.prod(map(math.factorial, Counter(codes[2:]).values()))
            average = table.average[rows[tuple(codes)]]
            theirs = averaged * identical / average / (4 * np.pi * ALPHA_S) ** 4
            # The code is for the first subprocess. The others share it, but some of them are
            # named with their outgoing partons in another order.
            is_first = codes == listed[0]
            orders = [codes[2:]] if is_first else permutations(codes[2:])
            channels = table.channel[[rows[*codes[:2], *order] for order in orders]]
            differences[tuple(codes)] = np.abs(ours[channels] / theirs - 1).max(1).min()
            if is_first:
                stored[tuple(codes)] = theirs[0]
    same = {*map(unordered, differences)} == {*map(unordered, rows)}
    print(f"{len(differences)} subprocesses in {len(stored)} classes; the lists agree: {same}")
    print(f"|M|² differs by at most {max(differences.values()):.1e}")
    values = {"momenta": physical[..., 0].tolist(), "squares": list(stored.items())}
    (folder / "madgraph_squares.json").write_text(json.dumps(values) + "\n")


def our_cross_sections(batches=100):
    """The cross-section of each group, from weighted events."""
    sampler, rng = adapt(PartonModel(0, False, 200.0, 3.2, 4)), np.random.default_rng(0)
    table = subprocesses(6)
    letters = np.where(table.flavours == GLUON, "g", "q")
    names = np.array(["".join([*row[:2], "_", *sorted(row[2:])]) for row in letters])
    total, parts = MonteCarloMean(), []
    for _ in range(batches):
        points, squared, weights, more = sampler.weighted_batch(sampler.batch, 1, rng)
        rates = squared[table.channel] * luminosities(points)[incoming_pairs(6)]
        rates *= table.average[:, None]
        rates *= weights / rates.sum(0)
        parts.append([weights, *(rates[names == name].sum(0) for name in GROUPS)])
        total += more
    weights, *groups = np.hstack(parts)
    for name, own in zip(GROUPS, groups, strict=True):
        share = own.sum() / weights.sum()
        error = np.linalg.norm(own - share * weights) / weights.sum()
        error = np.hypot(error * total.mean, share * total.error)
        print(f"pvstat, {name}: {share * total.mean:.4g} ± {error:.2g} pb")
    print(f"pvstat, all subprocesses: {total.mean:.2f} ± {total.error:.2f} pb", flush=True)


def compare_inputs(folder):
    """Our scale, α_s⁴ and densities over MadGraph's, averaged on its events."""
    with gzip.open(folder / "Events/run_01/unweighted_events.lhe.gz", "rt") as file:
        blocks = [text.splitlines()[1:8] for text in file.read().split("<event>")[1:]]
    scale, alpha_s = np.loadtxt([block[0] for block in blocks], usecols=(3, 5)).T
    legs = np.array([np.loadtxt(block[1:]) for block in blocks])
    codes, x = legs[:, :2, 0].astype(int).ravel(), legs[:, :2, 9].ravel() / 6500
    (folder / "density.f").write_text(DENSITIES)
    command = ["gfortran", "density.f", "-Llib", "-lpdf", "-lgeneric"]
    subprocess.run(command, cwd=folder, check=True)
    text = "".join(f"{c} {a} {b}\n" for c, a, b in zip(codes, x, scale.repeat(2), strict=True))
    printed = subprocess.check_output(["./a.out"], cwd=folder, input=text, text=True)
    theirs = np.array(re.findall(r"^density +(\S+)", printed, re.MULTILINE), float)
    ours = momentum_densities(x, scale.repeat(2))[np.searchsorted(FLAVOURS, codes), range(len(x))]
    ratios = {
        "scale": np.hypot(legs[:, 2:, 6], legs[:, 2:, 7]).sum(1) / 2 / scale,
        "α_s⁴": (strong_coupling(scale) / alpha_s) ** 4,
        "densities": (ours / theirs).reshape(-1, 2).prod(1),
    }
    print("  pvstat / MadGraph:", ", ".join(f"{n} {r.mean():.4f}" for n, r in ratios.items()))


def events(options):
    for name in options.groups:
        process = " ".join(name).replace("_", ">")
        quarks = "define q = " + " ".join(code for code in CODES if code != "g")
        madgraph(options.folder, quarks, f"generate {process} QED=0", f"output {name} -f")
        card = RUN_CARD | {"nevents": options.events} | dict(options.set)
        settings = (f"set {key} {value}" for key, value in card.items())
        printed, seconds = madgraph(options.folder, f"launch {name}", *settings)
        (options.folder / f"{name}.log").write_text(printed)
        result = re.findall(r"Cross-section :\s+(.*pb)", printed)[-1]
        made = re.findall(r"Nb of events :\s+(\d+)", printed)[-1]
        steps = re.findall(r"sum of cpu time of last step: (.*)", printed)
        print(f"MadGraph, {name}: {result}, {made} events in {seconds:.0f} CPU-s")
        print(f"  of which the survey and the refinements: {steps}", flush=True)
        if name != THREE_PARTONS:
            compare_inputs(options.folder / name)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=("squares", "events"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=1000, help="for each group")
    parser.add_argument("--groups", nargs="+", choices=(*GROUPS, THREE_PARTONS), default=GROUPS)
    parser.add_argument("--set", nargs=2, action="append", default=[], help="in the run card")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    if options.part == "squares":
        squares(options)
    else:
        our_cross_sections()
        events(options)


if __name__ == "__main__":
    main()
