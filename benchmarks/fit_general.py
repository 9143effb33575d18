"""Time `fit` of an ordinary workspace beside pyhf's backends (pip install jax), on one thread.

    python benchmarks/fit_general.py WORKSPACE [PATCH]

pyhf computes q0 alone. "First" starts from the file, and includes any compilation by JAX.
"""

import argparse
import json
import warnings
from pathlib import Path

from fit_speed import seconds  # first, since it limits the threads

# isort: split
import jsonpatch
import pyhf

import pvstat


def time_backend(backend: str, spec: dict, ours: tuple[float, float]) -> None:
    pyhf.set_backend(backend, "scipy", precision="64b")
    kept = {}

    def fit() -> None:
        model = kept["model"]
        settings = (model.config.suggested_init(), model.config.suggested_bounds())
        kept["q"] = pyhf.infer.test_statistics.q0(
            0.0, kept["data"], model, *settings, model.config.suggested_fixed()
        )

    def load_and_fit() -> None:
        workspace = pyhf.Workspace(spec)
        kept["model"] = workspace.model()
        kept["data"] = workspace.data(kept["model"])
        fit()

    first, again = seconds(load_and_fit, 1), seconds(fit, 2)
    print(
        f"| pyhf, {backend} | {float(kept['q']):.3f} | {first:.2f} ({first / ours[0]:.0f}x) | "
        f"{again:.3f} ({again / ours[1]:.1f}x) |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workspace", type=Path)
    parser.add_argument("patch", type=Path, nargs="?")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    spec = json.loads(options.workspace.read_text())
    if options.patch:
        spec = jsonpatch.apply_patch(spec, json.loads(options.patch.read_text()))
    loaded = pvstat.load(spec)
    q = pvstat.fit(loaded).discovery.q
    ours = (
        seconds(lambda: pvstat.fit(spec, jobs=1), 3),
        seconds(lambda: pvstat.fit(loaded, jobs=1), 3),
    )
    print("| | q0 | First, s | Again, s |")
    print("| pvstat | {:.3f} | {:.3f} | {:.3f} |".format(q, *ours))
    for backend in ("numpy", "pytorch", "jax"):
        time_backend(backend, spec, ours)


if __name__ == "__main__":
    main()
