"""Make the example histograms: a toy parity-odd variable with a slight real asymmetry.

python examples/make_histograms.py examples
"""

import sys
from pathlib import Path

import numpy as np

EDGES = np.linspace(-2, 2, 41)
EVENTS = 200_000


def save(path, counts):
    rows = (f"{a:z.1f},{b:z.1f},{n}" for a, b, n in zip(EDGES, EDGES[1:], counts, strict=False))
    path.write_text("\n".join(["low,high,count", *rows]) + "\n")


def main(folder):
    f = (EDGES[:-1] + EDGES[1:]) / 2
    even = np.exp(-((f / 0.8) ** 2) / 2)
    even *= EVENTS / even.sum()
    save(folder / "histogram.csv", np.random.default_rng(0).poisson(even * (1 + 0.03 * f)))

    # A large parity-even simulation, as it is and with two faults of the detector at ±1σ.
    columns = {
        "nominal": 1 + 0 * f,
        "twist_up": 1 + 0.002 * f,
        "twist_down": 1 - 0.002 * f,
        "scale_up": 1 + 0.01 * f**2 + 0.001 * f**3,
    }
    table = np.column_stack([EDGES[:-1], EDGES[1:], *(100 * even * c for c in columns.values())])
    header = ",".join(["low", "high", *columns])
    formats = ["%.1f"] * 2 + ["%.0f"] * len(columns)
    np.savetxt(folder / "variations.csv", table, formats, ",", header=header, comments="")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
