"""Figures in mplhep's style that leave Matplotlib's global settings and pyplot alone.

Draw inside `with styled():`, or decorate the function with `@styled()`, and start from
`new_figure`. Pass any text that a user chose through `literal`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib
import mplhep
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from pvstat._core.errors import InputError, suggest
from pvstat._core.files import FileKind, PathLike, check_output, label, write_bytes

BLUE, ORANGE, RED, GREY, PURPLE = "#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6"

# Without dates, the same figure is the same file.
_METADATA: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None},
    "png": {},
    "svg": {"Date": None},
}
# A file is ours if Matplotlib began it and it has the marks of our style: the resolution of a PNG
# file, and the font and missing date of the others. A paper that includes our figure is not.
_SIGNATURES = (
    rb"\x89PNG.{,80}tEXtSoftware\0Matplotlib.{,80}pHYs\0\0\x17\x12",
    rb"%PDF-1.\d\n%\xac\xdc \xab\xba(?=.*TeXGyreHeros)(?=.*/Count 1 )(?!.*/CreationDate)",
    rb"<\?xml(?=.{,999}<dc:title>Matplotlib)(?=.*TeXGyreHeros)(?!.*<dc:date>)",
)
FIGURE = FileKind(
    "a figure that pvstat drew",
    lambda path: re.match(b"|".join(_SIGNATURES), path.read_bytes(), re.DOTALL),
)
_STYLE: Any = {
    **mplhep.style.ATLAS,
    "font.family": ["TeX Gyre Heros", "DejaVu Sans"],  # the second has what the first lacks
    "axes.autolimit_mode": "data",
    "axes.labelsize": "large",
    "axes.titlesize": "large",
    "axes.unicode_minus": True,
    "legend.borderpad": 0.4,
    "savefig.dpi": 150,
    "svg.hashsalt": "pvstat",
    "text.usetex": False,
    "xtick.labelsize": "medium",
    "ytick.labelsize": "medium",
    "ytick.major.size": 8,
    "ytick.minor.size": 4,
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE):
        yield


class StyledFigure(Figure):
    """Keeps its style wherever it is drawn: Matplotlib reads some settings only then."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return render(self, "png")


class _PlainNumbers(ScalarFormatter):
    """Parsing each tick's label as a formula would take a fifth of the time that drawing takes."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos).removeprefix(r"$\mathdefault{").removesuffix("}$")


def new_figure(
    heights: Sequence[float] = (1,),
    *,
    columns: int = 1,
    size: tuple[float, float] = (8, 6),
    margins: dict[str, float] | None = None,
) -> tuple[Figure, list[Axes]]:
    """A figure with panels of these relative heights, one above the other on one x axis.

    Several `columns` of panels come one column after another. Fixed `margins` save a third of
    the time that drawing takes, where the labels' sizes are known.
    """
    figure = StyledFigure(figsize=size, layout=None if margins else "constrained")
    panels = figure.subplots(
        len(heights),
        columns,
        sharex="col",
        squeeze=False,
        height_ratios=heights,
        gridspec_kw=dict(margins or {}),
    )
    for panel in panels.flat:
        panel.xaxis.set_major_formatter(_PlainNumbers())
        panel.yaxis.set_major_formatter(_PlainNumbers())
    return figure, list(panels.T.flat)


def literal(text: str) -> str:
    """Text that Matplotlib shows as it is, never as a formula."""
    return text.replace("$", r"\$")


def figure_format(path: PathLike) -> str:
    """The format that a file's name asks for."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in _METADATA:
        endings = [f".{known}" for known in _METADATA]
        raise InputError(f"{label(path)}: unknown kind of figure; {suggest(f'.{kind}', endings)}")
    return kind


def check_figure_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse whatever `save_figure` would refuse. Call it before long work."""
    figure_format(path)
    check_output(path, inputs, kind=FIGURE)


def render(figure: Figure, kind: str) -> bytes:
    """The figure as the bytes of a "pdf", "png" or "svg" file."""
    buffer = BytesIO()
    figure.savefig(buffer, format=kind, metadata=_METADATA[kind])
    return buffer.getvalue()


def render_all(figure: Figure, kinds: Sequence[str]) -> list[bytes]:
    """`render` in several formats. The layout, which takes half the time, is found only once."""
    if engine := figure.get_layout_engine():
        figure.set_dpi(_STYLE["savefig.dpi"])
        with styled():
            engine.execute(figure)  # `savefig` would draw the whole figure once more for this
            figure.set_layout_engine(None)
    return [render(figure, kind) for kind in kinds]


def save_figure(figure: Figure, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Write a figure atomically, in the format that the file's name asks for."""
    write_bytes(path, render(figure, figure_format(path)), inputs, kind=FIGURE)
