"""`pvstat inspect`."""

from typing import TYPE_CHECKING, Any

import click

from pvstat.cli.event_options import (
    events_argument,
    reading_options,
    selection_options,
    skip_option,
)
from pvstat.cli.options import config_option, emit, jobs_option, json_option

if TYPE_CHECKING:
    from pvstat.events.inputs import InputSummary
    from pvstat.events.inspect import Inspection


@click.command("inspect")
@events_argument
@selection_options
@reading_options
@skip_option
@config_option
@jobs_option
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Show what pvstat sees in event files.

    EVENTS are ROOT, Parquet, HDF5 or LHE files, globs, or file.root:tree. The report gives their
    layout, unit, objects and weights, and the cut flow of the jet selection.
    """
    from pvstat.events.inspect import inspect

    emit(inspect(**options), as_json, _describe)


def _describe(result: "Inspection") -> str:
    alike: dict[str, list[str]] = {}
    for summary in result.inputs:
        alike.setdefault(_describe_input(summary), []).append(summary.source)
    lines = []
    for description, (first, *others) in alike.items():
        lines += [first + (f" and {len(others):,} more" if others else ""), description, ""]
    lines += [f"Skipped {file.source}: {file.reason}\n" for file in result.unreadable]
    width = max(len(cut.name) for cut in result.cut_flow)
    for cut in result.cut_flow:
        share = f"{cut.events / result.events:9.1%}" if result.events else ""
        lines.append(f"{cut.name:<{width}} {cut.events:>13,}{share}")
    lines.append("")
    if result.diagnosis:
        return "\n".join([*lines, result.diagnosis[0].upper() + result.diagnosis[1:]])
    if result.mean_leading_pt is not None:
        lines.append(f"Mean leading-jet pT: {result.mean_leading_pt:.1f} GeV")
    weights = result.weights
    if weights.min == weights.max:
        lines.append(f"Weights: all {weights.min:.6g}")
    else:
        lines.append(
            f"Weights: {weights.min:.4g} to {weights.max:.4g}, sum {weights.sum:.6g}, "
            f"{weights.negative:,} negative, {weights.effective_events:,.1f} effective events"
        )
    return "\n".join(lines)


def _describe_input(summary: "InputSummary") -> str:
    rows = {"layout": f"{summary.layout} ({summary.format})", "unit": summary.unit}
    if summary.sqrt_s:
        rows["√s"] = f"{summary.sqrt_s:g} GeV"
    rows |= {content: ", ".join(names) for content, names in summary.branches.items()}
    rows.setdefault("weight", "none, or 0 throughout as in data: each event counts once")
    return "\n".join(f"  {name:<10} {text}" for name, text in rows.items())
