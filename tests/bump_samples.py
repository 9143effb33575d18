"""Spectra for the tests of `bump`."""

import numpy as np
from scipy import integrate, special

SQRT_S = 13000.0
EDGES = np.geomspace(1000, 6000, 51).round()
CENTRES = (EDGES[:-1] + EDGES[1:]) / 2


def dijet(mass):
    return (1 - mass / SQRT_S) ** 9 * (mass / SQRT_S) ** -5


def smooth(events, shape=dijet, edges=EDGES):
    """The events expected in each bin."""
    areas = np.array([integrate.fixed_quad(shape, *ends, n=8)[0] for ends in pairs(edges)])
    return events * areas / areas.sum()


def peak(events, mass, width, edges=EDGES):
    """A Gaussian, whose σ is the share `width` of its mass."""
    return events * np.diff(special.ndtr((edges - mass) / (width * mass)))


def draw(expected, seed=0, edges=EDGES):
    return np.random.default_rng(seed).poisson(expected), edges


def pairs(edges):
    return np.column_stack([edges[:-1], edges[1:]])


def write_table(path, edges, **columns):
    rows = np.column_stack([pairs(edges), *columns.values()])
    header = ",".join(["low", "high", *columns])
    np.savetxt(path, rows, fmt="%.12g", delimiter=",", header=header, comments="")
    return path
