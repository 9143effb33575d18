"""`pvstat table`."""

from typing import Any

import click

import pvstat
from pvstat.cli.options import jobs_option, json_option, seed_option


@click.command("table")
@click.argument("workspaces", metavar="WORKSPACE...", nargs=-1, required=True)
@click.option(
    "--format",
    type=click.Choice(["latex", "markdown", "csv"], case_sensitive=False),
    help="[default: as FILE ends, or else markdown]",
)
@click.option("-o", "--output", metavar="FILE", help="Write the table here instead of printing it.")
@click.option("--toys", type=click.IntRange(min=1), metavar="N", help="Take p-values from N toys.")
@seed_option
@jobs_option
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Tabulate the significances of workspaces, one a row.

    An invalid fit quotes no significance, and makes the command exit with status 1.
    """
    result = pvstat.table(**options)
    if as_json:
        click.echo(result.to_json())
    elif options["output"] is None:
        click.echo(result.text, nl=False)
    if invalid := [row for row in result.rows if not row.fit.valid]:
        raise click.ClickException(
            f"{len(invalid)} invalid, first {invalid[0].name}: {invalid[0].fit.problems[0]}"
        )
