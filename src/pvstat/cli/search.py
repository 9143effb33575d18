"""`pvstat search`."""

from pathlib import Path
from typing import Any

import click

import pvstat
from pvstat.cli.event_options import (
    events_argument,
    reading_options,
    selection_options,
    skip_option,
)
from pvstat.cli.options import (
    config_option,
    emit,
    jobs_option,
    json_option,
    plots_option,
    seed_option,
)
from pvstat.cli.tagger_options import describe_search, memory_option, tagger_options


@click.command("search")
@events_argument
@click.option("-o", "--output", metavar="DIR", required=True, help="The folder to write.")
@tagger_options
@selection_options
@reading_options
@skip_option
@memory_option
@plots_option
@config_option
@seed_option
@jobs_option
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Search events for parity violation.

    EVENTS are ROOT, Parquet, HDF5 or LHE files, or globs. They are dealt into growing blocks, and
    each block is tested by a tagger trained on those before it. DIR gets the workspace, the
    results, the tagger, and a page of plots. An invalid fit exits with status 1.
    """
    result = pvstat.search(**options)
    written = Path(options["output"], "report.html" if options["plots"] else "results.json")
    emit(result, as_json, lambda result: f"{describe_search(result)}\n\nSee {written}")
    if not result.valid:
        raise SystemExit(1)
