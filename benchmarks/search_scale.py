"""`search` on more events than memory holds: its time, its memory, and how it spreads over workers.

    python benchmarks/search_scale.py whole  FOLDER --millions 10
    python benchmarks/search_scale.py whole  FOLDER --millions 100
    python benchmarks/search_scale.py stages FOLDER --millions 10 --memory 0.1
    python benchmarks/search_scale.py costs  FOLDER --millions 4 --memory 0.1

The folder gets any files that it lacks, each of a million distinct events and about 60 MB.
"""

import argparse
import json
import pickle
import resource
import subprocess
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np
import psutil
import uproot

from pvstat._core.files import atomic_path
from pvstat.parity.options import TrainingOptions
from pvstat.parity.stages.evaluation import evaluate
from pvstat.parity.stages.training import read_for_training, set_up_training, train_blocks

BASKET, BASKETS = 62_500, 16


def basket(rng):
    """Three or four jets that all pass the cuts, with a slight twist for the tagger to find."""
    shape = (BASKET, 4)
    pt = -np.sort(-221 - rng.exponential(120, shape))
    eta = rng.uniform(-2.7, 2.7, shape)
    phi = (
        rng.uniform(0, 2 * np.pi, (BASKET, 1))
        + rng.normal([0, np.pi, np.pi, 0], 0.7, shape)
        + eta / 100
    )
    columns = {"pt": pt, "eta": eta, "phi": phi % (2 * np.pi) - np.pi, "mass": pt / 10}
    counts = 3 + (rng.random(BASKET) < 0.3)
    present = np.arange(4) < counts[:, None]
    flat = ak.zip({name: values[present].astype(np.float32) for name, values in columns.items()})
    return {"Jet": ak.unflatten(flat, counts)}


def event_files(folder, millions):
    paths = [Path(folder, f"events_{number:04}.root") for number in range(millions)]
    for number, path in enumerate(paths):
        if not path.exists():
            rng = np.random.default_rng(number)
            with atomic_path(path) as part, uproot.recreate(part, compression=uproot.ZSTD(1)) as f:
                tree = f.mktree("Events", basket(rng))
                for _ in range(BASKETS - 1):
                    tree.extend(basket(rng))
    return [str(path) for path in paths]


def memory_of(process):
    """Of the whole tree: resident bytes, and the same with shared libraries counted once."""
    total = np.zeros(2)
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            usage = member.memory_full_info()
            total += usage.rss, usage.pss
    return total


def whole(paths, options):
    """The command as a user runs it, plots included."""
    folder = Path(options.folder, "search")
    command = [sys.executable, "-m", "pvstat", "search", *paths, "-o", str(folder)]
    command += ["--jobs", str(options.jobs), "--tagger", options.tagger]
    start, peak = time.perf_counter(), np.zeros(2)
    process = psutil.Popen([*command, "--memory", str(options.memory)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = np.maximum(peak, memory_of(process))
        time.sleep(0.5)
    if process.returncode:
        raise SystemExit("the search failed")
    wall, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    result = json.loads((folder / "results.json").read_text())
    print(
        f"{result['cut_flow']['events']:,} events, {result['duplicates']} duplicates, "
        f"{result['events_in_memory']:,} in memory, {result['significance']:.1f}σ\n"
        f"wall {wall:.0f} s, CPU {usage.ru_utime + usage.ru_stime:.0f} s, "
        f"peak memory {peak[0] / 1e9:.2f} GB resident, {peak[1] / 1e9:.2f} GB proportional"
    )


def passes(paths, memory, jobs, measure, first_only=False):
    """Run the two passes over the files, each within `measure(name, function)`."""
    options = TrainingOptions(memory=memory, jobs=jobs)
    setup = set_up_training(options, paths, test=True)
    sample = measure("first pass", lambda: read_for_training(options, setup))
    if first_only:
        return sample.dataset.digest
    # How much a tagger has learnt does not change what it costs to apply.
    few = replace(
        sample, events=sample.events.take(slice(20_000)), positions=sample.positions[:20_000]
    )
    blocks = list(train_blocks(options, few))[-2:]
    return measure("second pass", lambda: evaluate(sample, blocks)).sums.pairs[0].sums


@contextmanager
def workers(count, dask):
    if not dask:
        yield count
        return
    from distributed import Client

    local = {"host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=count, threads_per_worker=1, **local) as client:
        yield client


def stages(paths, options):
    """The median wall time of each pass, with one worker and with two in turn."""
    seconds, counts = defaultdict(list), []
    for count in (1, 2) * options.repeats:

        def measure(name, function, count=count):
            start = time.perf_counter()
            result = function()
            seconds[name, count].append(time.perf_counter() - start)
            return result

        with workers(count, options.dask) as jobs:
            passes(paths[:1], 0.02, jobs, lambda name, function: function())  # loads libraries
            counts.append(passes(paths, options.memory, jobs, measure, options.first_only))
    for name in dict.fromkeys(name for name, _ in seconds):
        one, two = (np.array(seconds[name, count]) for count in (1, 2))
        print(
            f"{name}: one worker {np.median(one):.1f} s, two {np.median(two):.1f} s, "
            f"{np.median(one) / np.median(two):.2f}x; each repeat {(one / two).round(2)}"
        )
    print("counts identical:", all(np.array_equal(counts[0], each) for each in counts))


class Meter(Executor):
    """Stands in for a cluster: runs each task here, and notes its CPU time and its bytes."""

    status = "running"

    def __init__(self):
        self.sums = Counter()

    def get_executor(self, **options):
        return self

    def nthreads(self):
        return {"here": 1}

    def submit(self, function, *task):
        start, future = time.process_time(), Future()
        future.set_result(function(*task))
        done = time.process_time()
        sent, returned = (len(pickle.dumps(x)) for x in (task, future.result()))
        self.sums.update(tasks=1, worker=done - start, sent=sent, returned=returned)
        self.sums.update(metering=time.process_time() - done)
        return future


def costs(paths, options):
    meter, millions = Meter(), len(paths)

    def measure(name, function):
        meter.sums.clear()
        start = time.process_time()
        result, sums = function(), meter.sums
        own = time.process_time() - start - sums["worker"] - sums["metering"]
        print(
            f"{name}: {sums['worker'] / millions:.2f} µs an event on workers and "
            f"{own / millions:.2f} µs in the main process; {sums['tasks']} chunks, each with "
            f"{sums['sent'] / sums['tasks'] / 1e3:.0f} kB out and "
            f"{sums['returned'] / sums['tasks'] / 1e3:.0f} kB back"
        )
        return result

    passes(paths[:1], 0.02, 1, lambda name, function: function())
    passes(paths, options.memory, meter, measure)


def main():
    studies = {study.__name__: study for study in (whole, stages, costs)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("folder")
    parser.add_argument("--millions", type=int, default=10)
    parser.add_argument("--memory", type=float, default=1.0)
    parser.add_argument("--jobs", type=int, default=2, help="for whole")
    parser.add_argument("--tagger", default="nn", help="for whole")
    parser.add_argument("--repeats", type=int, default=3, help="for stages")
    parser.add_argument("--dask", action="store_true", help="for stages: Dask's workers")
    parser.add_argument("--first-only", action="store_true", help="for stages: the first pass")
    options = parser.parse_args()
    studies[options.study](event_files(options.folder, options.millions), options)


if __name__ == "__main__":
    main()
