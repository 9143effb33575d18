"""`pvstat plot`."""

import json
from typing import Any

import click

import pvstat
from pvstat.cli.options import json_option, seed_option
from pvstat.cli.workspace_options import workspace_options


@click.command("plot")
@workspace_options
@click.option("-o", "--output", metavar="FILE", required=True, help="A .pdf, .png or .svg file.")
@click.option(
    "--kind",
    type=click.Choice(["both", "mirror", "postfit"], case_sensitive=False),
    default="both",
    show_default=True,
    help="The mirrored halves with their asymmetry, the counts against the fits, or both.",
)
@click.option("--title", metavar="TEXT", help="Plain text.  [default: the significance]")
@seed_option
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Draw a workspace's mirrored halves and its fits."""
    pvstat.plot(**options)
    output = options["output"]
    click.echo(json.dumps({"output": output}) if as_json else f"Wrote {output}")
