"""The plots of a search, and the one page that holds them."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from pvstat.analyses import search_summary as summary
from pvstat.analyses.search_results import SearchResult
from pvstat.analyses.trial import Trial, latest_examples, uniform_alpha
from pvstat.events.record import Events
from pvstat.inference.workspace import read_workspace
from pvstat.mirror.fold import fold_events
from pvstat.mirror.pairs import Pairs
from pvstat.report import rounding
from pvstat.report.figures import render
from pvstat.report.mirror_figures import mirror_figure, postfit_figure
from pvstat.report.page import Block, Grid, Heading, Paragraph, Picture, page
from pvstat.report.search_figures import evidence_figure, scatter_figure
from pvstat.report.table_formats import sidedness
from pvstat.report.yields import Yields, yields_of

_CAPTIONS = {
    "alpha": "α, the angle of the third jet out of the plane of the first two, made uniform.",
    "uniform": "The tagger's output, made uniform by a function fitted to its training events.",
    "output": "The tagger's output f. If it is well calibrated, the asymmetry is tanh(|f|/2).",
    "fit": "The workspace's pairs, against the fits with and without parity violation.",
    "evidence": "Each event was tested by a tagger that had not seen it.",
    "scatter": "The events that were tested last, in the frame of the hardest jet. Where f > 0, "
    "the tagger expects more events than in the mirror image, which has the opposite y.",
}


def draw(result: SearchResult, events: Events, trial: Trial) -> tuple[dict[str, bytes], str]:
    """Each plot as a PNG file's bytes, by name, and the page."""
    figures = dict(_figures(result, events, trial))
    plots = {name: render(figure, "png") for name, figure in figures.items()}
    blocks: list[Block] = [
        *_verdict(result),
        Heading("Events and tagger"),
        Paragraph(" ".join([summary.describe_events(result), *summary.describe_tagger(result)])),
        *(Picture(figure, _CAPTIONS[name]) for name, figure in figures.items()),
        *_details(result),
    ]
    return plots, page("Search for parity violation", blocks)


def _figures(result: SearchResult, events: Events, trial: Trial) -> Iterator[tuple[str, Figure]]:
    trained = result.settings.tagger != "alpha"
    if events.has_jets:
        yield "alpha", _mirrored(uniform_alpha(events, trial), "|F(α)|")
    if trained:
        yield "uniform", _mirrored(trial.tally.uniform, "|F(f)|")
        edges = np.linspace(0, np.quantile(np.abs(result.f), 0.999) or 1, 16)
        yield (
            "output",
            _mirrored(fold_events(result.f, result.weights, edges, log_odds=True), "|f|"),
        )
    if result.valid and result.events:
        yield "fit", postfit_figure(yields_of(read_workspace(result.workspace), result))
    if trained:
        seen = np.array([0, trial.rounds[0].rows.start, *(n for n, _ in trial.history)])
        evidence = np.array([0, 0, *(sums.log_e_value for _, sums in trial.history)])
        bounded = result.tagger.p_value_bound is not None
        yield "evidence", evidence_figure(seen, evidence, thresholds=bounded)
    if trained and events.has_jets:
        yield "scatter", scatter_figure(*latest_examples(events, trial))


def _mirrored(pairs: Pairs, label: str) -> Figure:
    """Weighted events are drawn as effective ones, so that the error bars hold."""
    squares = pairs.squares.sum(axis=0)
    scale = np.divide(pairs.totals, squares, out=np.zeros(len(pairs)), where=squares > 0)
    counts = Yields(observed=np.maximum(pairs.sums, 0) * np.maximum(scale, 0))
    return mirror_figure([counts], edges=np.r_[pairs.low, pairs.high[-1]], axis_label=label)


def _verdict(result: SearchResult) -> Iterator[Block]:
    headline, directed = result.headline_test, result.directed
    if headline is None or directed is None or result.free is None:
        yield Paragraph(f"The fit is invalid, so it gives no significance: {result.problems[0]}")
        return
    yield Heading(
        f"{rounding.statistic(headline.significance)}σ "
        f"({result.headline} test, {sidedness(headline)})"
    )
    yield Grid(
        ("Test", "Significance", "p", "q", "Degrees of freedom", "Sides", "Method"),
        [
            (
                name,
                f"{rounding.statistic(test.significance)}σ",
                rounding.p_value(test.log10_p_value),
                rounding.statistic(test.q),
                test.ndf,
                sidedness(test),
                test.method,
            )
            for name, test in (("directed", directed), ("free", result.free))
        ],
    )
    asymmetry = rounding.with_error(100 * directed.asymmetry, 100 * directed.asymmetry_error)
    yield Paragraph(
        f"The fitted asymmetry is {asymmetry} %, and mu is "
        f"{rounding.with_error(directed.mu, directed.mu_error)}. An asymmetry may come from nature "
        "or from the detector. Systematics declared: "
        f"{', '.join(result.workspace.summary.systematics) or 'none'}."
    )


def _details(result: SearchResult) -> Iterator[Block]:
    settings = result.settings
    yield Heading("Pairs")
    yield Grid(
        ("|f| from", "to", "f > 0", "f < 0"),
        [
            (f"{pair.low:.3g}", f"{pair.high:.3g}", f"{pair.plus:,.0f}", f"{pair.minus:,.0f}")
            for pair in result.workspace.summary.pairs
        ],
    )
    yield Heading("How this was made")
    steps = zip(settings.selection.describe_cuts(), vars(result.cut_flow).values(), strict=True)
    yield Grid(("Cut", "Events"), [(cut, f"{count:,}") for cut, count in steps])
    yield Grid(
        ("Input", "Layout", "Unit"),
        [(each.source, each.layout, each.unit) for each in result.inputs],
    )
    versions = ", ".join(f"{name} {version}" for name, version in result.versions.items())
    yield Paragraph(
        f"Seed {settings.seed}, on {settings.device}; events' checksum {result.events_digest}; "
        f"{versions}. results.json has every setting."
    )
