"""What does the outlier cut gain on an injected resonance?

    pvstat simulate --process sm --events 1000000 -o sm.root
    pvstat simulate --process resonance --events 2000 --seed 2 -o resonance.root
    python benchmarks/hunt_injection.py sm.root --signal resonance.root --counts 100 200

Both significances are global: "before" covers the spectra without a cut, "after" covers all.
"""

import argparse

import pvstat
from pvstat.analyses.hunt_scan import combine_spectra
from pvstat.anomaly.cuts import NO_CUT
from pvstat.anomaly.objects import CONTENT
from pvstat.events.read import open_events


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--signal", required=True)
    parser.add_argument("--counts", nargs="+", type=int, default=[100, 200])
    parser.add_argument("--score", default="stouffer")
    arguments = parser.parse_args()
    background = list(open_events(arguments.files, content=CONTENT))
    signal = open_events(arguments.signal, content=CONTENT).read()
    for count in arguments.counts:
        injected = signal.take(slice(count))
        result = pvstat.hunt([*background, injected], score=arguments.score, jobs=1)
        uncut = [spectrum for spectrum in result.spectra if spectrum.cut == NO_CUT]
        best = result.best
        same = next(spectrum for spectrum in uncut if spectrum.name == best.name)
        print(
            f"{len(injected)} in {result.events:,}: before {combine_spectra(uncut).significance:.1f}σ "
            f"({same.local.significance:.1f}σ locally in {same.name}), "
            f"after {result.global_.significance:.1f}σ ({best.local.significance:.1f}σ locally), "
            f"{best.cut}, {best.window.low:.0f}–{best.window.high:.0f} GeV",
            flush=True,
        )


if __name__ == "__main__":
    main()
