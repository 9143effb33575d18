"""`pvstat simulate`."""

from typing import TYPE_CHECKING, Any

import click

from pvstat.cli.options import emit, jobs_option, json_option, seed_option
from pvstat.simulation.settings import FORMATS, LEVELS, PROCESSES, PV_MSME

if TYPE_CHECKING:
    from pvstat.simulation.simulate import Simulation


@click.command("simulate")
@click.option(
    "--lambda-pv", type=float, metavar="X", help="Strength of parity violation; 0 is QCD."
)
@click.option("--events", type=int, required=True, metavar="N", help="Selected events to make.")
@click.option(
    "-o", "--output", required=True, metavar="FILE", help=f"Ends in {', '.join(FORMATS)}."
)
@click.option(
    "--level",
    type=click.Choice(LEVELS, case_sensitive=False),
    default="parton",
    show_default=True,
    help="reco adds Pythia, a calorimeter, jets and images.",
)
@click.option(
    "--pile-up",
    type=float,
    default=0.0,
    metavar="MEAN",
    help="Further collisions in each reco event; the paper has 50.  [default: 0]",
)
@click.option("--rotated", is_flag=True, help="Turn the couplings with the Earth, in 24 steps.")
@click.option(
    "--loose", is_flag=True, help="Cut partons at 200 GeV and |η| < 3.2, for your own shower."
)
@click.option(
    "--process",
    type=click.Choice(PROCESSES, case_sensitive=False),
    default=PV_MSME,
    show_default=True,
    help="The others are lepton-triggered samples for `pvstat hunt`.",
)
@click.option(
    "--signal-share",
    type=float,
    metavar="F",
    help="Share of charged-higgs or resonance events; the rest are sm.  [default: 1]",
)
@click.option("--mass", type=float, metavar="GEV", help="That signal's mass.  [default: 1000]")
@seed_option
@jobs_option
@json_option
def command(as_json: bool, **arguments: Any) -> None:
    """Simulate collisions with a known parity violation.

    The events are unweighted, at 13 TeV, and have three jets with pT > 220 GeV and |η| < 2.8.
    """
    from pvstat.simulation.simulate import simulate

    emit(simulate(**arguments), as_json, _describe)


def _describe(result: "Simulation") -> str:
    if result.lambda_pv is None:
        return f"Wrote {result.events:,} {result.process} events to {result.output}"
    lines = [
        f"Wrote {result.events:,} {result.level}-level events at λ = {result.lambda_pv:g}"
        f"{', rotated,' if result.rotated else ''} to {result.output}",
        f"Cross-section: {result.cross_section_pb:.1f} ± {result.cross_section_error_pb:.1f} pb",
    ]
    if result.efficiency is not None:
        lines.append(f"Showered events that passed: {result.efficiency:.1%}")
    if result.best_q and result.best_q_error:
        best, error = 1e6 * result.best_q, 1e6 * result.best_q_error
        lines.append(f"Best possible Q from momenta: {best:.1f} ± {error:.1f} ppm")
    return "\n".join(lines)
