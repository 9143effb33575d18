"""`pvstat score`."""

from typing import Any

import click

import pvstat
from pvstat.cli.event_options import (
    events_argument,
    reading_options,
    selection_options,
    skip_option,
)
from pvstat.cli.options import config_option, emit, jobs_option, json_option
from pvstat.cli.tagger_options import describe_search, memory_option

_CUTS = ("min_jets", "min_pt", "max_eta", "extra_pt", "overlap")


@click.command("score")
@events_argument
@click.option("--model", metavar="TAGGER", required=True, help="From train or search.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    required=True,
    help=".json for the workspace; .parquet, .csv, .root or .npy for each event's f and weight.",
)
@selection_options
@reading_options
@skip_option
@memory_option
@config_option
@jobs_option
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Test a saved tagger on new events.

    EVENTS are as for search. Any that the tagger was trained on are left out, with a warning.
    An invalid fit exits with status 1.
    """
    result = pvstat.score(**options)
    emit(result, as_json, describe_search)
    if not result.valid:
        raise SystemExit(1)


for _option in command.params:
    if isinstance(_option, click.Option) and _option.name in _CUTS:
        _option.default, _option.show_default = None, "the tagger's"
