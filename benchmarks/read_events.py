"""Time reading, selecting and building coordinates beside a bare read of the same branches.

Also measures peak memory against the number of files. Times are CPU seconds on one core.
"""

import argparse
import gzip
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow.parquet as pq
import uproot

from pvstat.events.coordinates import invariant_coordinates
from pvstat.events.read import open_events
from pvstat.events.selection import Selection, select

BRANCHES = ["Jet_pt", "Jet_eta", "Jet_phi", "Jet_mass", "genWeight"]
BASKET_EVENTS = 10_000
SELECTIONS = {"default cuts": Selection(), "pT > 30": Selection(min_pt=30)}
ROOT_FILES = {"zlib.root": uproot.ZLIB(1), "zstd.root": uproot.ZSTD(5), "lz4.root": uproot.LZ4(1)}


def baskets(events):
    """Multijet events with five jets on average, hardest first."""
    rng = np.random.default_rng(0)
    for start in range(0, events, BASKET_EVENTS):
        counts = 2 + rng.poisson(3, min(BASKET_EVENTS, events - start))
        total = counts.sum()
        flat = {
            "pt": 20 + rng.exponential(150, total),
            "eta": rng.normal(0, 1.6, total),
            "phi": rng.uniform(-np.pi, np.pi, total),
            "mass": rng.exponential(10, total),
        }
        jets = {name: ak.unflatten(part.astype(np.float32), counts) for name, part in flat.items()}
        jets["pt"] = ak.sort(jets["pt"], ascending=False)
        weights = rng.normal(1, 0.2, len(counts)).astype(np.float32)
        yield {"Jet": ak.zip(jets), "genWeight": weights}


def write(path, events):
    if path.suffix == ".parquet":
        rows = ak.concatenate([ak.Array(basket) for basket in baskets(events)])
        columns = {f"Jet_{name}": rows.Jet[name] for name in rows.Jet.fields}
        table = ak.Array({**columns, "genWeight": rows.genWeight})
        ak.to_parquet(table, path, row_group_size=100_000, extensionarray=False)
    elif path.suffix == ".root":
        with uproot.recreate(path, compression=ROOT_FILES[path.name]) as file:
            for basket in baskets(events):
                if "Events" not in file:
                    tree = file.mktree("Events", {"Jet": basket["Jet"].type, "genWeight": "f4"})
                tree.extend(basket)
    else:
        write_lhe(path, events // 25)


def write_lhe(path, events):
    rng = np.random.default_rng(0)
    row = "       21 %2d    1    2  501  502 %+.10e %+.10e %+.10e %.10e 0.0000000000e+00 0.0 1.0\n"
    with gzip.open(path, "wt", 6) if path.suffix == ".gz" else open(path, "w") as file:
        file.write('<LesHouchesEvents version="3.0">\n<init>\n2212 2212 6500 6500 0 0 0 0 3 1\n')
        file.write("1.0 0.0 1.0 1\n</init>\n")
        for momenta in rng.normal(0, 300, (events, 5, 3)):
            file.write("<event>\n 5 1 +2.1188076e+03 8.518468e+02 7.546771e-03 9.487862e-02\n")
            for status, p in zip((-1, -1, 1, 1, 1), momenta.tolist(), strict=True):
                file.write(row % (status, *p, sum(part**2 for part in p) ** 0.5))
            file.write("</event>\n")
        file.write("</LesHouchesEvents>\n")


def bare(path):
    """The peer's streaming read of the same numbers."""
    if path.suffix == ".root":
        for _ in uproot.iterate({path: "Events"}, filter_name=BRANCHES, step_size=500_000):
            pass
    elif path.suffix == ".parquet":
        for _ in pq.ParquetFile(path).iter_batches(100_000, columns=BRANCHES, use_threads=False):
            pass
    else:
        import pylhe

        for _ in pylhe.LHEFile.fromfile(path).events:
            pass


def ours(paths, selection):
    events = selected = 0
    for batch in open_events(paths):
        events += len(batch)
        selected += len(invariant_coordinates(select(batch, selection)[0]))
    return events, selected


def best_time(repeats, function, *arguments):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(*arguments)
        times.append(time.process_time() - start)
    return min(times), result


def compare(path, repeats):
    peer, _ = best_time(1 if ".lhe" in path.name else repeats, bare, path)
    for name, selection in SELECTIONS.items():
        own, (events, selected) = best_time(repeats, ours, path, selection)
        print(
            f"{path.name:15}{events:>11,} events, {name:13}({selected / events:4.0%} pass): "
            f"bare {peer:5.2f} s, pvstat {own:5.2f} s, {peer / own:6.0%} of its speed",
            flush=True,
        )


def report_memory(folder, events):
    path = folder / "small" / "zlib.root"
    path.parent.mkdir(exist_ok=True)
    write(path, events)
    for count in (2, 20, 200):
        links = [path.with_name(f"copy_{count}_{number}.root") for number in range(count)]
        for link in links:
            link.unlink(missing_ok=True)
            link.hardlink_to(path)
        subprocess.run([sys.executable, __file__, "--stream", *links], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=5_000_000, help="LHE gets a 25th of this")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keep the files here, and reuse them")
    files = [*ROOT_FILES, "events.parquet", "events.lhe", "events.lhe.gz", "memory"]
    parser.add_argument("--only", nargs="+", choices=files, default=files)
    parser.add_argument("--stream", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.stream:
        events, _ = ours(options.stream, Selection())
        # ru_maxrss would start from the peak of the parent process.
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
        print(f"{len(options.stream):4} files, {events:>11,} events: peak {peak:.0f} MB")
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        for name in options.only:
            if name == "memory":
                report_memory(folder, options.events // 50)
                continue
            if not (folder / name).exists():
                write(folder / name, options.events)
            compare(folder / name, options.repeats)


if __name__ == "__main__":
    main()
