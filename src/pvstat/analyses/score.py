"""`pvstat.score`: test a trained tagger on events that it has never seen."""

import os
from pathlib import Path

import numpy as np

from pvstat.analyses.dataset import plan_reading, read_dataset, source_files
from pvstat.analyses.search_results import SearchResult, Settings, TrainResult
from pvstat.analyses.trial import run_trial
from pvstat.analyses.verdict import conclude, read_systematics
from pvstat.config import ConfigSource, read_config
from pvstat.errors import InputError, suggest, warn
from pvstat.events.read import EventSource
from pvstat.events.selection import Selection
from pvstat.files import PathLike, atomic_path, check_output, label
from pvstat.mirror.systematics import read_variable
from pvstat.taggers.model import Model, load_model
from pvstat.taggers.protocols import Round

_FORMATS = (".json", ".parquet", ".csv", ".npy", ".root")


def score(
    events: EventSource,
    model: PathLike | Model | TrainResult | SearchResult,
    output: PathLike | None = None,
    *,
    min_jets: int | None = None,
    min_pt: float | None = None,
    max_eta: float | None = None,
    extra_pt: float | None = None,
    overlap: float | None = None,
    config: ConfigSource = None,
    unit: str | None = None,
    sqrt_s: float | None = None,
    jobs: int | None = None,
) -> SearchResult:
    """Score events with a frozen tagger, and fit. Any that it was trained on are left out.

    Args:
        events: As for `search`.
        model: A file that `train` or `search` wrote, or what they returned.
        output: A `.json` file gets the workspace. A `.parquet`, `.csv`, `.root` or `.npy` file
            gets each tested event's f and weight, for `build`.
        min_jets, min_pt, max_eta, extra_pt, overlap: By default, the tagger's own cuts.
        config: As for `search`. `trained_on_data = false`, under `[variable]`, says that the
            tagger never saw this detector's data.
        unit, sqrt_s, jobs: As for `search`.
    """
    tagger, model_path = _resolve(model)
    cuts = {
        "min_jets": min_jets,
        "min_pt": min_pt,
        "max_eta": max_eta,
        "extra_pt": extra_pt,
        "overlap": overlap,
    }
    given = {name: value for name, value in cuts.items() if value is not None}
    selection = Selection(**vars(tagger.selection) | given)
    options = read_config(config)
    declared, variable = read_systematics(options), read_variable(options)
    plan = plan_reading(
        *(events, tagger.name, selection, tagger.inputs),
        config=options,
        unit=unit,
        sqrt_s=sqrt_s,
        jobs=jobs,
    )
    if output is not None:
        if (suffix := Path(output).suffix.lower()) not in _FORMATS:
            raise InputError(f"{label(output)}: unknown kind of file; {suggest(suffix, _FORMATS)}")
        check_output(output, source_files(plan, config, model_path))
    dataset = read_dataset(plan, selection, tagger.inputs, jobs=jobs)
    seen = dataset.keys.among(tagger.fingerprints)
    if seen.all():
        raise InputError(
            f"the tagger was trained or tested on all {len(seen):,} of these events, so they can give no "
            "significance; score other events, or use `pvstat search` to train and test on these"
        )
    if seen.any():
        warn(
            f"left out {seen.sum():,} of {len(seen):,} events, which the tagger was trained or tested on"
        )
        dataset = dataset.take(~seen)
    trial = run_trial(dataset.events, [Round(slice(0, len(dataset.events)), tagger.frozen)])
    settings = Settings(
        tagger=tagger.name,
        preset=tagger.preset,
        inputs=tagger.inputs,
        selection=selection,
        model=model_path,
        config=options.values,
    )
    result = conclude(
        *(dataset, trial, tagger, settings, declared),
        trained_on_data=variable.trained_on_data,
        seen_in_training=int(seen.sum()),
        jobs=jobs,
    )
    if output is not None:
        _write(result, output)
    return result


def _resolve(model: PathLike | Model | TrainResult | SearchResult) -> tuple[Model, str | None]:
    if isinstance(model, str | os.PathLike):
        return load_model(model), os.fspath(model)
    found = getattr(model, "model", model)
    if not isinstance(found, Model):
        raise InputError(f"model is a {type(model).__name__}; give a path, or what train returned")
    return found, None


def _write(result: SearchResult, output: PathLike) -> None:
    suffix = Path(output).suffix.lower()
    if suffix == ".json":
        result.workspace.save(output)
        return
    columns = {"f": result.f, "weight": result.weights}
    with atomic_path(output) as scratch:
        if suffix == ".npy":
            with scratch.open("wb") as file:
                np.save(file, np.rec.fromarrays(list(columns.values()), names=list(columns)))
        elif suffix == ".root":
            import uproot

            with uproot.recreate(scratch) as root_file:
                root_file.mktree("scores", columns)
        else:
            from pyarrow import csv, parquet, table

            (csv.write_csv if suffix == ".csv" else parquet.write_table)(table(columns), scratch)
