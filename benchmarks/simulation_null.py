"""Look for an asymmetry in α and in images at λ = 0, where there must be none.

Each statistic d is parity-odd, so z = Σd / √Σd² is a unit normal if the simulation is symmetric.
Partons at λ = 1 show that the statistics can fire.
"""

import argparse

import numpy as np
from scipy.stats import norm

from pvstat.events.coordinates import alpha
from pvstat.events.images import make_images
from pvstat.events.parity import flip_images
from pvstat.simulation.simulate import simulate

_BLOCK = 20_000


def image_features(images):
    """Sums in 8 bands of η, and correlations between bands in the first three harmonics of φ."""
    bands = np.sqrt(images).reshape(-1, 8, 4, 32).sum(2)
    harmonics = np.fft.rfft(bands)[..., 1:4]
    first, second = np.triu_indices(8, 1)
    # Parity maps bands (i, j) to (7 − j, 7 − i), so half of the pairs would be repeats.
    first, second = first[first + second <= 7], second[first + second <= 7]
    products = harmonics[:, first] * harmonics[:, second].conj()
    return np.concatenate([bands[:, :4].sum(2), products.imag.reshape(len(images), -1)], axis=1)


def odd_statistics(events):
    angle = alpha(events)
    sizes = np.minimum(np.abs(angle) * (20 / np.pi), 9).astype(int)
    signs = np.sign(angle)[:, None] * (sizes[:, None] == np.arange(10))
    images = make_images(events.jets) if events.images is None else events.images
    return {"α": signs, "images": image_features(images) - image_features(flip_images(images))}


def report(title, events, **options):
    result = simulate(events=events, jobs=1, **options)
    sums, squares = {}, {}
    for start in range(0, events, _BLOCK):
        for name, odd in odd_statistics(result.sample.take(slice(start, start + _BLOCK))).items():
            sums[name] = sums.get(name, 0) + odd.sum(0, dtype=float)
            squares[name] = squares.get(name, 0) + np.square(odd).sum(0, dtype=float)
    print(
        f"{title}: {events:,} events, "
        f"σ = {result.cross_section_pb:.0f} ± {result.cross_section_error_pb:.0f} pb"
    )
    for name, total in sums.items():
        filled = squares[name] > 0
        z = np.abs(total[filled]) / np.sqrt(squares[name][filled])
        p_value = min(1, 2 * norm.sf(z.max()) * len(z))
        print(
            f"  {name:6} {len(z)} statistics: rms z {np.sqrt(np.mean(z**2)):.2f}, "
            f"largest {z.max():.1f} (Bonferroni p = {p_value:.2g})",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000, help="at parton level")
    parser.add_argument("--reco-events", type=int, default=3000, help="for each pile-up; 0 skips")
    options = parser.parse_args()
    report("partons, λ = 1", options.events, lambda_pv=1)
    report("partons, λ = 0", options.events, lambda_pv=0)
    for pile_up in (0, 50) if options.reco_events else ():
        settings = {"lambda_pv": 0, "level": "reco", "pile_up": pile_up, "seed": pile_up}
        report(f"reco, λ = 0, pile-up {pile_up}", options.reco_events, **settings)


if __name__ == "__main__":
    main()
