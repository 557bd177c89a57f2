import numpy as np
import pytest

from roadgaze import InputError, rules
from roadgaze.rules.expressions import Values
from roadgaze.rules.units import parse_unit

UNITS = {"d": "m", "v": "m/s", "a": "m/s^2", "kmh": "km/h", "pedal": ""}


@pytest.mark.parametrize("text", ["m/s^2", "m/s²", "m/s2", "m/s/s", "m / s**2", "m*s^-2"])
def test_spellings_of_one_unit_agree(text):
    assert str(parse_unit(text)) == "m/s²"


def test_a_unit_with_brackets_is_refused():
    with pytest.raises(InputError, match="not a unit"):
        parse_unit("m/(s")


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("d / v", "s", 2.0),
        ("-(v * v) / (2 * a) - d", "m", -7.5),
        ("d - (d - d / v * v)", "m", 20.0),
        ("pedal * -3", "", -1.5),
    ],
)
def test_an_expression_keeps_its_unit_and_value_through_its_own_text(text, unit, value):
    values = {
        "d": np.array([20.0]),
        "v": np.array([10.0]),
        "a": np.array([-4.0]),
        "pedal": np.array([0.5]),
    }
    expression = rules.parse_expression(rules.parse_expression(text, UNITS).text, UNITS)
    assert str(expression.unit) == unit
    assert Values(values, 1)[expression] == pytest.approx([value])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("d + v", "mixes units", id="unlike units"),
        pytest.param("v - kmh", "mixes units", id="two units of speed"),
        pytest.param("speed", "not a feature", id="unknown name"),
        pytest.param("abs(d)", "not allowed", id="a call"),
        pytest.param("d.real", "not allowed", id="an attribute"),
        pytest.param("d ** 2", "not allowed", id="a power"),
        pytest.param("1e999 * d", "not allowed", id="an infinite number"),
        pytest.param("d +", "not a complete", id="cut short"),
        pytest.param("-" * 5000 + "d", "200 characters", id="too long"),
    ],
)
def test_bad_expressions_are_refused_with_their_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        rules.parse_expression(text, UNITS)
