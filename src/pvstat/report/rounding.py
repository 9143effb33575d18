"""Numbers as a paper prints them, rounded by the rules of the Particle Data Group."""

import math
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_EXACT = Context(prec=700)  # holds any double at the scale of any other


@dataclass(frozen=True)
class Rounded:
    """(`value` ± `error`) × 10^`exponent`. `str` gives it as plain text."""

    value: str
    error: str | None = None
    exponent: int = 0

    def __str__(self) -> str:
        power = str(self.exponent).translate(_SUPERSCRIPTS)
        return self._joined(" ± ", f" × 10{power}").replace("-", "−")

    def latex(self) -> str:
        return "$" + self._joined(r" \pm ", rf" \times 10^{{{self.exponent}}}") + "$"

    def parsable(self) -> tuple[str, str]:
        """The value and the error as programs read them. A missing error is empty."""
        power = f"e{self.exponent}" if self.exponent else ""
        return self.value + power, "" if self.error is None else self.error + power

    def _joined(self, plus_minus: str, power: str) -> str:
        if self.error is None:
            return self.value + power * bool(self.exponent)
        both = self.value + plus_minus + self.error
        return f"({both}){power}" if self.exponent else both


def with_error(value: float, error: float) -> Rounded:
    """An error that starts 100 to 354 keeps two digits, 355 to 949 one, and the rest round up to
    two. The value is rounded at the same place.

    >>> str(with_error(0.827, 0.119)), str(with_error(0.827, 0.367))
    ('0.83 ± 0.12', '0.8 ± 0.4')
    """
    if not (math.isfinite(value) and 0 < error < math.inf):
        return Rounded(f"{value:.3g}")
    centre, spread = Decimal(repr(float(value))), Decimal(repr(float(error)))
    leading = int(spread.scaleb(2 - spread.adjusted()))
    place = spread.adjusted() - (leading <= 354)
    centre, spread = (
        number.quantize(Decimal(1).scaleb(place), ROUND_HALF_UP, _EXACT)
        for number in (centre, spread)
    )
    size = max(abs(centre), spread).adjusted()
    exponent = size if size < -3 or (place > 0 and size > 3) else 0
    shown = (f"{number.scaleb(-exponent, _EXACT):zf}" for number in (centre, spread))
    return Rounded(next(shown), next(shown), exponent)


def p_value(log10_p: float) -> Rounded:
    """Two digits of a p-value, from its logarithm, so that it never underflows.

    >>> str(p_value(-2.353)), str(p_value(-999.3))
    ('0.0044', '5.0 × 10⁻¹⁰⁰⁰')
    """
    exponent = math.floor(log10_p)
    digits = round(10 ** (log10_p - exponent), 1)
    if digits == 10:
        digits, exponent = 1.0, exponent + 1
    if exponent < -3:
        return Rounded(f"{digits:.1f}", exponent=exponent)
    return Rounded(f"{digits * 10**exponent:.{1 - exponent}f}")


def statistic(number: float) -> Rounded:
    """A significance or a q: two decimals, and one from 10 up."""
    return Rounded(f"{number:z.{2 if round(number, 2) < 10 else 1}f}")
