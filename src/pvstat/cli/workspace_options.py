"""The argument and options of every command that reads one workspace."""

from collections.abc import Callable
from typing import Any

import click

_DECORATORS = (
    click.argument("workspace"),
    click.option(
        "-p",
        "--patch",
        multiple=True,
        metavar="FILE",
        help="Apply a JSON patch or a pyhf patchset. Can be repeated.",
    ),
    click.option("--patch-name", metavar="NAME", help="Which patch of a patchset to apply."),
    click.option(
        "--measurement",
        metavar="NAME",
        help="Which measurement of an ordinary workspace to use.  [default: the first]",
    ),
)


def workspace_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for decorate in reversed(_DECORATORS):
        command = decorate(command)
    return command
