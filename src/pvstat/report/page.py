"""One self-contained HTML page. All text is escaped, and figures are embedded."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CSS = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 56rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; border-block: 2px solid; font-variant-numeric: tabular-nums; }
th { border-bottom: 1px solid; }
th, td { padding: .2rem .7rem; text-align: right; }
th:first-child, td:first-child { text-align: left; }
figure { margin: 1.5rem 0; }
img { width: 42rem; max-width: 100%; }
figcaption { color: #555; }
.scroll { overflow-x: auto; margin: 1rem 0; }
"""


@dataclass(frozen=True)
class Heading:
    text: str

    def html(self) -> str:
        return _element("h2", self.text)


@dataclass(frozen=True)
class Paragraph:
    text: str

    def html(self) -> str:
        return _element("p", self.text)


@dataclass(frozen=True)
class Grid:
    """A table of cells that are already rounded. The header may be empty."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def html(self) -> str:
        lines = [_row("th", self.header)] if self.header else []
        lines += [_row("td", row) for row in self.rows]
        return '<div class="scroll"><table>\n' + "\n".join(lines) + "\n</table></div>"


@dataclass(frozen=True)
class Picture:
    figure: "Figure | bytes"
    """A figure, or the bytes of a PNG file."""
    caption: str

    def html(self) -> str:
        from pvstat.report.figures import render

        png = self.figure if isinstance(self.figure, bytes) else render(self.figure, "png")
        image = b64encode(png).decode()
        return (
            f'<figure><img alt="{escape(self.caption)}" src="data:image/png;base64,{image}">'
            f"{_element('figcaption', self.caption)}</figure>"
        )


Block = Heading | Paragraph | Grid | Picture


def page(title: str, blocks: Iterable[Block]) -> str:
    """The text of the page; `files.write_text` saves it."""
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"{_element('title', title)}<style>{_CSS}</style>"
    )
    body = "\n".join([_element("h1", title), *(block.html() for block in blocks)])
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head>\n<body>\n{body}\n</body></html>\n'


def _element(tag: str, content: object) -> str:
    return f"<{tag}>{escape(str(content))}</{tag}>"


def _row(tag: str, cells: Iterable[object]) -> str:
    return "<tr>" + "".join(_element(tag, cell) for cell in cells) + "</tr>"
