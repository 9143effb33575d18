"""From event files to selected events, each once, in an order that their signs do not affect."""

import os
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pvstat.analyses.search_results import Provenance, Settings, versions
from pvstat.config import Section
from pvstat.errors import InputError, warn
from pvstat.events.images import calo_images
from pvstat.events.inputs import InputSummary
from pvstat.events.read import EventSource, Plan, open_events
from pvstat.events.record import Events
from pvstat.events.selection import CutFlow, Selection, select
from pvstat.files import PathLike
from pvstat.taggers.identity import Keys, deal, make_keys
from pvstat.taggers.inputs import JETS, Inputs
from pvstat.taggers.model import OWN


@dataclass(frozen=True, eq=False)
class Dataset:
    events: Events
    keys: Keys
    cut_flow: CutFlow
    duplicates: int
    inputs: tuple[InputSummary, ...]

    @property
    def jets(self) -> int:
        """How many jets a tagger must make room for."""
        return int(np.clip(self.events.jets.counts.max(), 3, JETS))

    def take(self, rows: np.ndarray | slice) -> "Dataset":
        return replace(self, events=self.events.take(rows), keys=self.keys.take(rows))

    def provenance(self, settings: Settings) -> Provenance:
        return Provenance(
            cut_flow=self.cut_flow,
            duplicates=self.duplicates,
            settings=settings,
            inputs=self.inputs,
            events_digest=self.keys.digest(),
            versions=versions(),
        )


def plan_reading(
    source: EventSource,
    tagger: str,
    selection: Selection,
    inputs: Inputs,
    *,
    config: Section | None = None,
    unit: str | None = None,
    sqrt_s: float | None = None,
    jobs: int | None = None,
) -> Plan:
    """Check that every file has what the tagger needs."""
    images = ("images", "towers") if inputs.images == "calo" else ()
    others = ("muons", "electrons", "photons", "met", "btag") if tagger == OWN else ()
    plan = open_events(
        source,
        content=("ids", *selection.content, *inputs.labels, *images, *others),
        extras=inputs.event_columns,
        jet_columns=inputs.jet_columns,
        config=config,
        unit=unit,
        sqrt_s=sqrt_s,
        jobs=jobs,
    )
    for summary in plan.summaries:
        for label in inputs.labels:
            if label not in summary.branches and summary.entries != 0:
                raise InputError(
                    f"{summary.source}: the jets have no {label}; drop --extra {label}"
                )
    return plan


def source_files(plan: Plan, *others: object) -> list[PathLike]:
    """Every file that must not be overwritten: the events, and those of `others` that are paths."""
    return [*plan.paths, *(item for item in others if isinstance(item, str | os.PathLike))]


def has_calorimeter(plan: Plan) -> bool:
    """Whether every input has calorimeter images, or the towers to make them from."""
    return all(summary.branches.keys() & {"images", "towers"} for summary in plan.summaries)


def read_dataset(
    plan: Plan, selection: Selection, inputs: Inputs, *, seed: int = 0, jobs: int | None = None
) -> Dataset:
    parts = list(plan.map(partial(_prepare, selection=selection, inputs=inputs), jobs=jobs))
    cut_flow = sum((flow for _, _, flow in parts), CutFlow())
    cut_flow.warn_of_non_finite()
    if reason := cut_flow.explain_empty(selection):
        raise InputError(reason)
    keys = Keys.concatenate([keys for _, keys, _ in parts])
    events = Events.concatenate(events for events, _, _ in parts)
    del parts
    events, keys = deal(events, keys, seed)
    if duplicates := cut_flow.selected - len(events):
        warn(f"{duplicates:,} of {cut_flow.selected:,} events are duplicates; each counts once")
    if not events.weights.sum() > 0:
        raise InputError("the selected events' weights have no positive sum; check the weights")
    return Dataset(events, keys, cut_flow, duplicates, plan.summaries)


def _prepare(events: Events, selection: Selection, inputs: Inputs) -> tuple[Events, Keys, CutFlow]:
    events, cut_flow = select(events, selection)
    if inputs.images == "calo":
        events = replace(events, images=calo_images(events), towers=None)
    elif not events.has_jets:
        raise InputError("the events are images, with no jets; use --tagger cnn --images calo")
    return events, make_keys(events), cut_flow
