import math

import pytest

from roadgaze.render.page import clock, link_to, number


@pytest.mark.parametrize(
    ("value", "text"),
    [(1234.567, "1,234.57"), (-0.001, "0.00"), (-2, "−2.00"), (None, "–"), (math.nan, "–")],
)
def test_numbers(value, text):
    assert number(value) == text


@pytest.mark.parametrize(
    ("time_s", "digits", "text"),
    [(5, 0, "0:05"), (59.96, 1, "1:00.0"), (3725.5, 1, "1:02:05.5"), (-3, 0, "−0:03")],
)
def test_clock_times(time_s, digits, text):
    assert clock(time_s, digits) == text


def test_a_link_survives_any_folder_name():
    assert link_to("a#b: c?", "report.html") == "a%23b%3A%20c%3F/report.html"
