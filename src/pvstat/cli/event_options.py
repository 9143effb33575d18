"""Options of the commands that read events. Each has the name of its Python parameter."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _cut(name: str, metavar: str, default: float, text: str) -> Callable[[Any], Any]:
    return click.option(
        name, type=type(default), metavar=metavar, default=default, show_default=True, help=text
    )


events_argument = click.argument("events", nargs=-1, required=True)

reading_options = together(
    click.option(
        "--unit",
        metavar="GeV|MeV|TeV",
        help="Unit of the momenta in the files.  [default: the layout's]",
    ),
    click.option(
        "--sqrt-s",
        type=float,
        metavar="GEV",
        help="Collision energy.  [default: the file's, if it has one]",
    ),
)

skip_option = click.option(
    "--skip-unreadable",
    is_flag=True,
    help="Leave out missing and damaged files, and list them, instead of stopping.",
)

selection_options = together(
    _cut("--min-jets", "N", 3, "Jets that an event must have."),
    _cut("--min-pt", "GEV", 220.0, "pT that those jets must exceed."),
    _cut("--max-eta", "X", 2.8, "|η| that every jet must be within."),
    _cut("--extra-pt", "GEV", 30.0, "pT above which further jets count."),
    _cut("--overlap", "DR", 0.0, "Remove jets within this ΔR of a muon or an electron."),
)
