"""Users' text, written so that LaTeX, Markdown and spreadsheets show it as it is."""

import re
import unicodedata

_GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ",
        re.findall(
            r"\w+",
            "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho "
            "sigma tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi "
            "Psi Omega",
        ),
        strict=True,
    )
)
_SYMBOLS = {
    "±": "pm",
    "×": "times",
    "≤": "leq",
    "≥": "geq",
    "≈": "approx",
    "→": "to",
    "∞": "infty",
    "ℓ": "ell",
    "ϕ": "phi",
    "µ": "mu",
    "√": "surd",
    "·": "cdot",
}
_LATEX = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: f"$\\{name}$" for character, name in (_GREEK | _SYMBOLS).items()},
    **{raised: f"$^{{{low}}}$" for raised, low in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)},
    **{sunk: f"$_{{{low}}}$" for sunk, low in zip("₀₁₂₃₄₅₆₇₈₉₊₋", "0123456789+-", strict=True)},
    # Braces keep these from forming ligatures, or an argument of the row's `\\`.
    **{character: f"{{{character}}}" for character in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
    "–": "--",
    "—": "---",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "ł": r"\l{}",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True)
)


def latex_text(text: str) -> str:
    """ASCII that pdflatex sets without packages. A character that it lacks becomes [U+XXXX]."""
    pieces = re.split("(?<=-)(?=-)", unicodedata.normalize("NFC", _one_line(text)))
    return "{}".join("".join(map(_latex_character, piece)) for piece in pieces)


def markdown_text(text: str) -> str:
    # An underscore within a word starts no emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))


def spreadsheet_text(text: str) -> str:
    """A CSV cell that no spreadsheet runs as a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _latex_character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isprintable():
        if not marks:
            return letter
        if letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
            return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"
