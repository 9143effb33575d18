"""Prequential testing: each block of events is tested by a tagger trained on the blocks before it.

Almost every event is then tested, and none by a tagger that has seen it.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from pvstat._core.errors import InputError, spell
from pvstat._core.progress import track
from pvstat.events.record import Events
from pvstat.taggers.frozen import RESCALING_SAMPLE, Binning, FrozenTagger
from pvstat.taggers.interface import Learner
from pvstat.taggers.interference import at_large_coupling, is_interference

MIN_EVENTS = 200

_FIRST_BLOCK = 0.004  # the share of the events that only trains


@dataclass(frozen=True)
class Schedule:
    """Where blocks start. From one to the next, the events so far grow by a constant factor."""

    growth: float
    progressive: bool = True
    """If false, there are just two blocks: one trains the tagger, and the other tests it."""

    def starts(self, hashes: np.ndarray) -> list[int]:
        """The first row of each tested block. Neighbours with equal hashes share a block."""
        count = len(hashes)
        first = max(MIN_EVENTS / 2, _FIRST_BLOCK * count)
        blocks = math.floor(math.log(count / first, self.growth)) if self.progressive else 1
        rows = np.rint(count / self.growth ** np.arange(max(blocks, 1), 0, -1)).astype(int)
        for index, row in enumerate(rows):
            while row < count and hashes[row] == hashes[row - 1]:
                row += 1
            rows[index] = row
        return sorted({int(row) for row in rows if row < count})


PAPER_SPLIT = Schedule(1 / 0.8, progressive=False)


@dataclass(frozen=True)
class Preset:
    """One way to train a kind of tagger."""

    make_learner: Callable[..., Learner]
    """Makes a new learner from the `Inputs`, the `Slots` of the objects, and the device.

    For a tagger that the user supplies, it takes the `Inputs` and that function or file.
    """
    schedule: Schedule | None
    """None for a variable that needs no training."""
    bytes_per_event: tuple[int, int] = (350, 750)
    """The peak memory of training, if no event has a fourth jet and if any has."""
    memory: float = 1.0
    """The default memory budget in GB, which should hold about a million events."""
    check_device: Callable[[str], None] | None = None
    """Refuses a device that it cannot train on. Without this, it takes only the CPU."""
    extras: bool = True
    """Whether it can use extra inputs."""
    types: bool = False
    """Whether it can read objects other than jets."""


@dataclass(frozen=True, eq=False)
class Block:
    """Some rows of the shuffled events, and the tagger that tests them."""

    rows: slice
    frozen: FrozenTagger


def train_in_blocks(
    events: Events,
    hashes: np.ndarray,
    learner: Learner,
    schedule: Schedule | None,
    seed: int,
    *,
    to_the_end: bool = False,
    streamed: int = 0,
) -> Iterator[Block]:
    """Train on shuffled events, and yield each block with the tagger that tests it.

    A learner may change its earlier taggers, so use each block before asking for the next.

    Args:
        hashes: One for each event. An event and its mirror image have the same hash, and must
            not be split between training and testing.
        to_the_end: Add an empty block to a progressive schedule, whose tagger knows every event.
        streamed: How many further events the last tagger will test. Any imply `to_the_end`.
    """
    count, rng = len(events), np.random.default_rng(seed)
    if schedule is None:
        variable = learner(events.take(slice(0)), rng)
        yield Block(slice(0, count), FrozenTagger.untrained(variable, events))
        return
    if count < MIN_EVENTS:
        raise InputError(
            f"{count:,} events are too few to train a tagger, which takes {MIN_EVENTS}; "
            "loosen the cuts, use a tagger that was trained on simulation with `pvstat score`, "
            f"or, for jets, use {spell('tagger', 'alpha')} without {spell('extras')}"
        )
    if is_interference(events.weights):
        events = at_large_coupling(events, rng)
    binning = Binning.for_log_odds(count + streamed)
    starts = schedule.starts(hashes)
    stops = [*starts[1:], count]
    if (to_the_end or streamed) and schedule.progressive:
        starts, stops = [*starts, count], [*stops, count]
    learnt = 0
    with track("Training", starts[-1]) as advance:
        for start, stop in zip(starts, stops, strict=True):
            training = events.take(slice(start))
            sample = RESCALING_SAMPLE
            if stop < count:
                sample = min(sample, max((stop - start) // 4, MIN_EVENTS))
            frozen = FrozenTagger.after_training(learner(training, rng), binning, training, sample)
            advance(start - learnt)
            learnt = start
            yield Block(slice(start, stop), frozen)
