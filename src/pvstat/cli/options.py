"""Options that several commands share, and the printing of a result."""

from collections.abc import Callable
from typing import TypeVar

import click

from pvstat.records import Record

_Result = TypeVar("_Result", bound=Record)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed."
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), help="Cores to use.  [default: all]"
)
config_option = click.option("--config", metavar="FILE", help="A TOML configuration.")


def emit(result: _Result, as_json: bool, describe: Callable[[_Result], str]) -> None:
    click.echo(result.to_json() if as_json else describe(result))
