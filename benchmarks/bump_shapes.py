"""Smooth spectra for the bump benchmarks: two in the fitted family, and six outside it."""

import numpy as np

SQRT_S = 13000.0
LOW, HIGH = 1000.0, 6000.0

SHAPES = {
    "dijet, 3 parameters": lambda m: (1 - m / SQRT_S) ** 9 * (m / SQRT_S) ** -5.0,
    "dijet, 4 parameters": lambda m: (
        (1 - m / SQRT_S) ** 7 * (m / SQRT_S) ** (-6 - 0.4 * np.log(m / SQRT_S))
    ),
    "UA2": lambda m: m**-3.5 * np.exp(-m / 1500 - (m / 3000) ** 2),
    "two exponentials": lambda m: np.exp(-m / 200) + 0.02 * np.exp(-m / 650),
    "Gaussian tail": lambda m: np.exp(-((m / 1300) ** 2) / 2),
    "power law with turn-on": lambda m: m**-5.5 / (1 + np.exp((900 - m) / 90)),
    "exponential and power law": lambda m: np.exp((1000 - m) / 150) + 0.1 * (m / 1000) ** -4,
    "shoulder": lambda m: m**-5.0 * (1 + 0.3 * np.tanh((m - 2200) / 700)),
}


def spectrum(shape: str, events: float, bins: int, *, log_bins: bool = True):
    """The edges of the bins, and the events expected in each."""
    edges = (np.geomspace if log_bins else np.linspace)(LOW, HIGH, bins + 1)
    nodes, weights = np.polynomial.legendre.leggauss(8)
    half = np.diff(edges)[:, None] / 2
    expected = (SHAPES[shape](edges[:-1, None] + half * (1 + nodes)) * half) @ weights
    return edges, expected * events / expected.sum()
