"""Remake lambda_*.json: a search of simulated partons at each λ, with examples/detector.toml."""

import argparse
from pathlib import Path

import pvstat

HERE = Path(__file__).resolve().parent

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, nargs="?", default=HERE)
parser.add_argument("--events", type=int, default=100_000, help="for each λ")
parser.add_argument("--lambdas", type=float, nargs="+", default=[step / 10 for step in range(11)])
arguments = parser.parse_args()

for strength in arguments.lambdas:
    seed = round(1000 * abs(strength))
    events = pvstat.simulate(events=arguments.events, lambda_pv=strength, seed=seed).sample
    result = pvstat.search(events, config=HERE.parent / "examples" / "detector.toml")
    result.workspace.save(arguments.folder / f"lambda_{strength:.1f}.json")
    print(f"λ = {strength:g}: Z = {result.significance:.1f}", flush=True)
