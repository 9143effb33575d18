"""From a value of λ to a significance: simulate, then search with the detector's systematics.

FOLDER/lambda_X/ gets the workspace, the tagger, the plots and report.html.
"""

import argparse
import tomllib
from pathlib import Path

import store

import pvstat

HERE = Path(__file__).parent
READY = tomllib.loads((HERE / "lambdas.toml").read_text(encoding="utf-8"))

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("lambda_pv", type=float)
parser.add_argument("--events", type=int, help="by default, as lambdas.toml says")
arguments = parser.parse_args()

name = f"{arguments.lambda_pv:g}"
settings = READY.get(name, {}) | ({"events": arguments.events} if arguments.events else {})
if not settings:
    parser.error(f"lambdas.toml has no entry for λ = {name}; give --events")

events = store.sample(arguments.folder, lambda_pv=arguments.lambda_pv, **settings)
result = pvstat.search(events, arguments.folder / f"lambda_{name}", config=HERE / "detector.toml")
tagger = result.tagger
print(
    f"Q = {1e6 * tagger.Q:.0f} ± {1e6 * tagger.Q_error:.0f} ppm in {tagger.tested_events:,} events"
)
print(f"λ = {name}: Z = {result.significance:.1f}, with systematics")
