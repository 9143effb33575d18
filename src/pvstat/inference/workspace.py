"""`pvstat.load`: read and check a workspace once."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

from pvstat._core.errors import InputError, suggest
from pvstat._core.files import PathLike, label
from pvstat._core.options import Option, Options, takes
from pvstat.inference.annotations import stand_in_of
from pvstat.inference.histfactory.document import Document, parse, read_json
from pvstat.inference.histfactory.mirrored import (
    MEASUREMENTS,
    Mirrored,
    Settings,
    check_nested,
    is_binomial,
    recognise,
)
from pvstat.inference.histfactory.parameters import configure, declare
from pvstat.inference.histfactory.patches import Patch, apply_patches
from pvstat.inference.likelihood import tiers
from pvstat.inference.likelihood.problem import Problem, mirrored_problem, ordinary_problem

_NOT_WORKSPACES = (".csv", ".root", ".parquet", ".npy", ".h5", ".lhe", ".lhe.gz")


@dataclass(frozen=True, eq=False)
class Workspace:
    """A checked HistFactory workspace, ready to be fitted any number of times."""

    source: str
    """What messages call it."""
    spec: Mapping[str, Any] = field(repr=False)
    """The JSON, with any patches applied."""
    measurement: str | None
    """The measurement that was asked for, if any was."""
    document: Document = field(repr=False)
    mirrored: Mirrored | None = field(repr=False)
    settings: Settings = field(repr=False)
    problem: Problem = field(repr=False)

    @cached_property
    def stand_in(self) -> str | None:
        """What stands in for the observed counts, if anything: "blind" or "asimov" ones."""
        return stand_in_of(self.spec)

    def require_signal(self) -> None:
        """Refuse a background-only workspace."""
        if self.problem.no_signal:
            self.document.measurements[self.problem.measurement].place.fail(self.problem.no_signal)


WorkspaceSource = PathLike | Mapping[str, Any] | Workspace


@dataclass(frozen=True, kw_only=True)
class PatchOptions(Options):
    """The options that say which model of a workspace file is meant."""

    patch: Annotated[
        Patch | Sequence[Patch],
        Option(
            "A JSON patch or a pyhf patchset to apply. Several are applied in turn.",
            "FILE",
            flags=("-p", "--patch"),
            in_python="Each is a file, a list of operations, a dict or a `pyhf.PatchSet`.",
        ),
    ] = ()
    patch_name: Annotated[str | None, Option("Which patch of a patchset to apply.", "NAME")] = None
    measurement: Annotated[
        str | None,
        Option("Which measurement of an ordinary workspace to use. By default, the first.", "NAME"),
    ] = None

    def read_from(self, source: WorkspaceSource) -> Workspace:
        patch, patch_name, measurement = self.patch, self.patch_name, self.measurement
        if isinstance(source, Workspace):
            if not patch and patch_name is None and measurement is None:
                return source
            name, spec = source.source, source.spec
            measurement = source.measurement if measurement is None else measurement
        elif isinstance(source, Mapping):
            name, spec = "workspace", source
        elif isinstance(source, str | os.PathLike):
            if os.fspath(source).lower().endswith(_NOT_WORKSPACES):
                raise InputError(
                    f"{label(source)}: this is not a workspace; `pvstat build` makes one from a "
                    "histogram, and `pvstat search` from events"
                )
            name, spec = label(source), read_json(source)
        else:
            raise InputError(f"a workspace is a path or a dict, not a {type(source).__name__}")
        spec = apply_patches(spec, patch, patch_name)
        return _prepare(name, spec, measurement, parse(spec, name))


WorkspaceArgument = Annotated[
    WorkspaceSource,
    Option(
        "A HistFactory JSON file, or `-` for standard input.",
        in_python="Or a dict, a `pyhf.Workspace`, or what `load` returned.",
    ),
]


@dataclass(frozen=True)
class WorkspaceOptions(PatchOptions):
    """The argument and options of every command that reads one workspace."""

    workspace: WorkspaceArgument

    def read(self) -> Workspace:
        return self.read_from(self.workspace)


@dataclass(frozen=True)
class LoadOptions(PatchOptions):
    source: WorkspaceArgument


@takes(LoadOptions)
def load(options: LoadOptions) -> Workspace:
    """Read and check a workspace once, to fit it many times.

    A mirrored workspace always uses all three of its measurements.

    Returns:
        The workspace, which `fit` and every diagnostic accept.

    Examples:
        >>> workspace = pvstat.load(pvstat.build(([19, 42], [-1, 0, 1])))
        >>> round(pvstat.fit(workspace).significance, 2)
        2.84
    """
    workspace = options.read_from(options.source)
    tiers.expect_work(math.inf)
    return workspace


def read_workspace(source: WorkspaceSource) -> Workspace:
    """`load` for a single use, which may never need the compiled kernels."""
    return PatchOptions().read_from(source)


def _prepare(
    name: str, spec: Mapping[str, Any], measurement: str | None, document: Document
) -> Workspace:
    chosen = next(iter(document.measurements)) if measurement is None else measurement
    if chosen not in document.measurements:
        document.place.fail(
            f"no measurement is named {chosen!r}; {suggest(str(chosen), document.measurements)}"
        )
    mirrored = recognise(document) if measurement in (None, *MEASUREMENTS) else None
    defaults = declare(list(document.channels.values()))
    if mirrored is None:
        problem = ordinary_problem(document, document.measurements[chosen], defaults)
        return Workspace(name, spec, measurement, document, None, {}, problem)
    settings = {key: configure(defaults, document.measurements[key]) for key in MEASUREMENTS}
    check_nested(document, mirrored, settings)
    profiled = is_binomial(mirrored, settings)
    problem = mirrored_problem(document, mirrored, settings, profiled=profiled)
    return Workspace(name, spec, measurement, document, mirrored, settings, problem)
