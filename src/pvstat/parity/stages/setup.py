"""Check the configuration and the files, and fix how events are prepared for the tagger."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from pvstat._core.config import Section
from pvstat._core.errors import InputError, OptionError, spell
from pvstat._core.files import PathLike
from pvstat._core.settings import Settings
from pvstat._core.tasks import Jobs
from pvstat.events.cuts.mirror import check_parity_even
from pvstat.events.faults import UnreadableError
from pvstat.events.images import calo_images
from pvstat.events.objects import Types
from pvstat.events.read import EventSource, Plan
from pvstat.events.record import Events
from pvstat.events.samples import read_samples
from pvstat.events.selection import CutFlow, Selection, loosened, select_rows
from pvstat.events.streaming.dataset import Batch
from pvstat.events.streaming.keys import make_keys, positions
from pvstat.parity.detector.columns import ExtraColumns
from pvstat.parity.detector.controls import MeasuredEffects
from pvstat.parity.detector.correction import Correction
from pvstat.parity.detector.description import Detector, check_visible, read_detector
from pvstat.parity.detector.maps.measure import DetectorMaps
from pvstat.parity.options import ParityOptions
from pvstat.parity.pairs.systematics import BIAS, Variable, read_variable
from pvstat.parity.stages.nuisances import Nuisances, read_nuisances
from pvstat.taggers.inputs import Inputs
from pvstat.taggers.interface import PRIOR, mirror_images, prior_of
from pvstat.taggers.quality import miss_probability
from pvstat.taggers.registry import kind_of

_EVERY_JET = Selection(min_jets=0, min_pt=0, max_eta=inf)
_BLINDING_STREAM = 1  # keeps the choice of mirror images independent of the shuffle


@dataclass(frozen=True)
class TaggerPreparation:
    """What is done to the events on every pass, before a tagger sees them."""

    selection: Selection
    inputs: Inputs
    detector: Detector
    blind_seed: int | None = None
    """If it is given, each event is mirrored at random."""
    adjustments: tuple[Callable[[Events], Events], ...] = ()
    """What is done last to the selected events, such as undoing a fault. No event is removed."""
    maps: DetectorMaps | None = None
    """The efficiency that was measured in the first pass, if the detector is not uniform."""
    measured: MeasuredEffects | None = None
    """The declared effects, as the first pass measured them."""
    correction: Correction | None = None
    """Undoes those effects."""

    @property
    def types(self) -> Types:
        return self.inputs.types

    def select(self, events: Events) -> tuple[Events, CutFlow, np.ndarray]:
        """Apply the cuts, and make the images that the tagger reads."""
        events, cut_flow, rows = select_rows(events, self.selection)
        if self.inputs.images == "calo":
            events = replace(events, images=calo_images(events), towers=None)
        elif not events.has_jets:
            raise InputError(
                "the events are images, with no jets; "
                f"use {spell('tagger', 'cnn')} and {spell('images', 'calo')}"
            )
        return events, cut_flow, rows

    def prepare(self, events: Events) -> tuple[Events, CutFlow, np.ndarray]:
        events, cut_flow, rows = self.testable(events)
        if self.blind_seed is not None:
            events = _blinded(events, self.blind_seed, self.types)
        if self.maps:
            events = self.maps.correct(events)
        for adjust in self.adjustments:
            events = adjust(events)
        return events, cut_flow, rows

    def testable(self, events: Events) -> tuple[Events, CutFlow, np.ndarray]:
        """Select and correct the events. Their mirror images must have been selected too.

        The cuts then remove as much of one hand as of the other, whatever was cut before pvstat.
        """
        recorded, cut_flow, rows = self._with_efficiency(events)
        if not (self.correction and len(rows)):
            return recorded, cut_flow, rows
        original, partner = self.correction(events.take(rows))
        corrected, _, passed = self.select(original)
        partner, _, seen = self._with_efficiency(partner)
        both, own, partners = np.intersect1d(passed, seen, assume_unique=True, return_indices=True)
        corrected = corrected.take(own)
        if efficiency := self.detector.efficiency:
            prior = np.log(efficiency(recorded)[both] / efficiency(partner)[partners])
            corrected = replace(corrected, extras={**corrected.extras, PRIOR: prior})
        return corrected, cut_flow, rows[both]

    def as_first_read(self, batch: Batch) -> Batch:
        """The batch with the selected events that gave their keys, before any correction."""
        if not (self.correction or self.adjustments):
            return batch
        events, _, rows = self._with_efficiency(batch.unselected)
        return replace(batch, events=events, rows=rows)

    def _with_efficiency(self, events: Events) -> tuple[Events, CutFlow, np.ndarray]:
        """Select, attach the known efficiency's log-odds, and drop events where it is infinite."""
        events, cut_flow, rows = self.select(events)
        if (efficiency := self.detector.efficiency) is None:
            return events, cut_flow, rows
        prior = efficiency.log_odds(events)
        testable = np.flatnonzero(np.isfinite(prior))
        events = replace(events, extras={**events.extras, PRIOR: prior})
        return events.take(testable), cut_flow, rows[testable]

    def near_misses(self, batch: Batch) -> Batch:
        """The events that fail the cuts, but have enough jets to pass after a variation."""
        failed = batch.unselected.jets.counts >= self.selection.min_jets
        failed[batch.rows] = False
        rows = np.flatnonzero(failed)
        if self.detector.efficiency:
            uncut = replace(self, selection=replace(self.selection, min_jets=0))
            rows = rows[uncut._with_efficiency(loosened(batch.unselected.take(rows)))[2]]
        events, _, finite = select_rows(loosened(batch.unselected.take(rows)), _EVERY_JET)
        return replace(batch, events=events, rows=rows[finite])

    def key_groups(self, batch: Batch) -> list[np.ndarray]:
        return [batch.keys, self.near_misses(batch).keys] if self.detector.effects else [batch.keys]

    def for_training(self, events: Events) -> Events:
        """Drop the columns that only the detector needs, so that they cost no memory."""
        if self.detector.effects and not self.measured:
            return events
        spare = self.detector.columns
        names = {*spare.extras} - {*self.inputs.event_columns}
        extras = {name: values for name, values in events.extras.items() if name not in names}
        names = {*spare.jet_columns, *spare.jet_momenta} - {*self.inputs.jet_columns}
        names -= {*self.inputs.labels}
        columns = {name: v for name, v in events.jets.columns.items() if name not in names}
        return replace(events, extras=extras, jets=replace(events.jets, columns=columns))


def _blinded(events: Events, seed: int, types: Types) -> Events:
    """Each event or its mirror image, with the odds that parity symmetry gives them.

    The choice comes from a parity-even hash, so the copies of an event remain copies.
    """
    uniform = positions(make_keys(events, types=types), (seed, _BLINDING_STREAM)) / 2**64
    mirrored = uniform < miss_probability(prior_of(events))
    both = Events.concatenate([events, mirror_images(events)])
    return both.take(np.arange(len(events)) + len(events) * mirrored)


@dataclass(frozen=True, eq=False)
class Setup:
    """A run that has been checked, but has read no event yet."""

    settings: Settings
    config: Section
    plan: Plan
    preparation: TaggerPreparation
    nuisances: Nuisances
    variable: Variable
    input_files: list[PathLike]
    """No output may replace these."""
    jobs: Jobs
    background: Plan | None = None
    """The simulation that gives the detector's asymmetry."""
    asimov: bool = False
    """Whether the weights give expected events. The background samples are then summed apart."""

    @property
    def luminosity(self) -> float | None:
        """The analysis's luminosity, unless a sample states one of its own."""
        own = any(sample and sample.luminosity for sample in self.plan.samples)
        return None if own else self.settings.luminosity

    @property
    def regions(self) -> tuple[str, ...]:
        """The regions' names. Without regions, there is one whose name is empty."""
        return self.plan.regions or ("",)


def set_up(
    options: ParityOptions,
    events: EventSource,
    settings: Settings,
    config: Section,
    *,
    vary: bool,
    correct: bool = False,
    images_by_default: bool = False,
) -> Setup:
    """Check that every file has what is needed.

    With `vary`, the systematics are applied to the events. Otherwise, `correct` keeps the effects
    that need no further columns. With `images_by_default`, jet images stand in for calorimeter
    images unless every file has those.
    """
    kind, inputs, selection = kind_of(settings.tagger), settings.inputs, settings.selection
    if selection.types and "jets" not in inputs.collections and not selection.min_jets:
        for name in sorted({"min_pt", "max_eta", "extra_pt"}.intersection(options.given)):
            raise OptionError(
                f"{spell(name)} cuts jets, and {spell('types', selection.types)} names none; drop "
                "it, and cut other objects with `cut` under [events.muons] and the like"
            )
    nuisances, without_regions = read_nuisances(config)
    declared = read_detector(without_regions, selection)
    plain = tuple(each for each in declared.effects if correct and each.columns == ExtraColumns())
    detector = declared if vary else Detector(declared.efficiency, plain)
    blind_seed = settings.seed if getattr(settings, "blind", False) else None
    if blind_seed is not None:  # mirroring removes a known bias too
        detector = replace(detector, declared=tuple(d for d in detector.declared if d.type != BIAS))
    variable = read_variable(config)
    if "log_odds" in config.section("variable") and variable.log_odds != kind.trained:
        gives = "a" if kind.trained else "no"
        config.section("variable").fail("log_odds", f"{kind.title} gives {gives} log-odds; omit it")

    images = ("images", "towers") if inputs.images == "calo" else ()
    columns = ExtraColumns(tuple(inputs.event_columns), tuple(inputs.jet_columns))
    content = ("ids", *selection.content, *inputs.labels, *images, *kind.content)
    plan = options.open_events(
        events,
        content=(*content, *declared.content),
        config=config,
        origins=True,
        revisable=bool(detector.effects),
        **vars(columns + detector.columns),
    )
    background = None
    samples = [sample for sample in read_samples(config) if sample.role == "background"]
    tests_simulation = any(sample and sample.role != "data" for sample in plan.samples)
    if samples and getattr(settings, "background", False) and not tests_simulation:
        if declared.efficiency:
            config.fail(
                "efficiency",
                "the background samples describe the detector too; remove this table, or leave "
                f"them out with {spell('background', False)}",
            )
        # Only its shape is used, so any luminosity will do.
        luminosity = options.luminosity or 1.0
        background = options.open_events(
            samples, content=content, config=config, luminosity=luminosity, **vars(columns)
        )
    summaries = (*plan.summaries, *(background.summaries if background else ()))
    for summary in summaries:
        for name in inputs.labels:
            if name not in summary.branches and summary.entries != 0:
                raise InputError(
                    f"{summary.source}: the jets have no {name}; name the column under "
                    f"[events.jets], or leave it out of {spell('extras')} when training the tagger"
                )
        for name in selection.required_content:
            if name not in summary.branches and summary.entries != 0:
                raise InputError(
                    f"{summary.source}: {spell('types', selection.types)} needs {name}, which it "
                    f"lacks; omit that type, or describe it under [events] in {spell('config')}"
                )
    if columns != ExtraColumns() or config.values.keys() & {
        "selection",
        "samples",
        "regions",
        "events",
    }:
        _check_parity(plan, inputs)
    has_images = all(each.branches.keys() & {"images", "towers"} for each in summaries)
    if inputs.images and images_by_default and not has_images:
        inputs = replace(inputs, images="jets")
    inputs = inputs.resolved({name for each in plan.summaries for name in each.branches})
    settings = Settings(**vars(settings) | {"inputs": inputs})
    check_visible(detector, config, inputs)
    config_file = [options.config] if isinstance(options.config, str | os.PathLike) else []
    return Setup(
        *(settings, config, plan, TaggerPreparation(selection, inputs, detector, blind_seed)),
        nuisances=nuisances,
        variable=Variable(
            log_odds=kind.trained, trained_on_data=kind.trained and variable.trained_on_data
        ),
        input_files=[*plan.paths, *(background.paths if background else ()), *config_file],
        background=background,
        jobs=options.jobs,
    )


def _check_parity(plan: Plan, inputs: Inputs) -> None:
    """Test the cuts and the tagger's extra columns for parity, on the first readable batch."""
    for chunk in plan.chunks():
        with suppress(UnreadableError):  # the first pass reports the file, or skips it
            if batch := next(chunk.read(), None):
                return check_parity_even(batch, inputs.event_columns, inputs.jet_columns)
    return None
