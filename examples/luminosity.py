"""The luminosity that 5σ takes at each λ, at the model's own parton-level cross-section.

The best possible tagger, with no systematics, reaches Z² = 2·N·Q. Beside it stands the tagger of
each example workspace, with its systematics, if the asymmetry that it fitted is the true one.
"""

import argparse
from pathlib import Path

import store

import pvstat

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--lambdas", type=float, nargs="+", default=[n / 10 for n in range(1, 11)])
arguments = parser.parse_args()
if not set(arguments.lambdas) <= {n / 10 for n in range(1, 11)}:
    parser.error("choose each λ from 0.1, 0.2, …, 1")

print("| λ | σ in pb | Best possible, in fb⁻¹ | Example workspace, in fb⁻¹ |")
print("| --- | --- | --- | --- |")
for strength in arguments.lambdas:
    theory = store.theory(arguments.folder, strength)
    events_per_fb = 1000 * theory["cross_section_pb"]
    best = 5**2 / (2 * theory["best_q"]) / events_per_fb

    workspace = pvstat.load(pvstat.example(f"lambda_{strength:.1f}"))
    fit = pvstat.fit(workspace)
    expected = pvstat.expect(
        workspace, mu=fit.directed.mu, current_luminosity=fit.events / events_per_fb
    )
    if not expected.meaningful:
        needed = "too little learnt"
    elif expected.luminosity_for_5_sigma is None:
        needed = "systematics prevent it"
    else:
        needed = f"{expected.luminosity_for_5_sigma:.2g}"
    print(f"| {strength:g} | {theory['cross_section_pb']:.0f} | {best:.2g} | {needed} |")
