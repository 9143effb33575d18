from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pvstat.report.rounding import p_value, statistic, with_error


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (0.827, 0.119, "0.83 ± 0.12"),
        (0.827, 0.354, "0.83 ± 0.35"),
        (0.827, 0.355, "0.8 ± 0.4"),
        (0.827, 0.949, "0.8 ± 0.9"),
        (0.827, 0.950, "0.8 ± 1.0"),
        (0.827, 0.0997, "0.83 ± 0.10"),
        (-0.001, 0.5, "0.0 ± 0.5"),
        (-1234.5, 67, "−1230 ± 70"),
        (123456, 2345, "(1.235 ± 0.023) × 10⁵"),
        (3.51e-5, 2.24e-5, "(3.5 ± 2.2) × 10⁻⁵"),
        (0.5, float("inf"), "0.5"),
    ],
)
def test_the_rule_of_the_particle_data_group(value, error, expected):
    assert str(with_error(value, error)) == expected


@given(value=st.floats(-1e9, 1e9), error=st.floats(1e-9, 1e9))
def test_rounding_moves_a_number_by_a_small_part_of_its_error(value, error):
    shown, shown_error = map(Decimal, with_error(value, error).parsable())
    assert abs(shown - Decimal(repr(value))) <= error / 7
    assert abs(shown_error - Decimal(repr(error))) <= error / 7


@pytest.mark.parametrize(
    ("log10_p", "expected"),
    [(0, "$1.0$"), (-0.001, "$1.0$"), (-2.353, "$0.0044$"), (-999.3, r"$5.0 \times 10^{-1000}$")],
)
def test_a_p_value_has_two_digits_and_never_underflows(log10_p, expected):
    assert p_value(log10_p).latex() == expected


def test_a_statistic_loses_a_decimal_at_ten():
    assert [str(statistic(x)) for x in (-1e-9, 2.849, 9.996)] == ["0.00", "2.85", "10.0"]
