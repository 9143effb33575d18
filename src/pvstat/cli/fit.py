"""`pvstat fit`."""

from typing import Any

import click

import pvstat
from pvstat.cli.options import emit, jobs_option, json_option, seed_option
from pvstat.cli.workspace_options import workspace_options


@click.command("fit")
@workspace_options
@click.option(
    "--toys",
    type=click.IntRange(min=1),
    metavar="N",
    help="Take p-values from N toys.  [default: only where counts are low]",
)
@seed_option
@jobs_option
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Fit a workspace and give its significance.

    WORKSPACE is HistFactory JSON, or - for standard input. A mirrored workspace gets the free and
    directed tests of parity; any other gets the discovery test. An invalid fit exits with status 1.
    """
    from pvstat.report.terminal import describe_fit

    result = pvstat.fit(**options)
    emit(result, as_json, describe_fit)
    if not result.valid:
        raise SystemExit(1)
