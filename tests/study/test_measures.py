from functools import cache
from math import log2

import polars as pl
import pytest

from roadgaze.core.errors import InputError
from roadgaze.study.presets import preset_named
from tests.looks import AHEAD, LEFT, measure, study_of

DASH, MIRROR = "dashboard", "mirror_left"
# 20 s. Off the road: 4-6 (exactly 2 s), 10-13 (two areas, joined) and 19-20 (cut by the end).
LOOKS = [
    (AHEAD, 4),
    (DASH, 2),
    (AHEAD, 4),
    (MIRROR, 0.5),
    (DASH, 2.5),
    (AHEAD, 3),
    (LEFT, 1),
    (AHEAD, 2),
    (DASH, 1),
]


@cache
def whole():
    return study_of(
        *LOOKS, segments=[("radio", 3.0, 12.0), ("call", 0.0, 5.0), ("call", 18.0, 25.0)]
    )


def entropy(*shares):
    return -sum(share * log2(share) for share in shares)


@pytest.mark.parametrize(
    ("name", "area", "value"),
    [
        ("duration", None, 20),
        ("valid_percent", None, 100),
        ("glance_count", DASH, 3),
        ("glance_total", DASH, 5.5),
        ("glance_mean", DASH, 5.5 / 3),
        ("glance_longest", DASH, 2.5),
        ("glance_rate", DASH, 9),
        ("time_percent", DASH, 27.5),
        ("long_glance_percent", DASH, 100 / 3),
        ("location_probability", DASH, 3 / 9),
        ("off_road_count", None, 3),
        ("off_road_total", None, 6),
        ("off_road_percent", None, 30),
        ("off_road_rate", None, 9),
        ("off_road_mean", None, 2),
        ("off_road_longest", None, 3),
        ("off_road_long_percent", None, 100 / 3),
        ("road_centre_percent", None, 65),
        ("stationary_entropy", None, entropy(4 / 9, 3 / 9, 1 / 9, 1 / 9)),
        ("transition_entropy", None, 4 / 9 * entropy(2 / 4, 1 / 4, 1 / 4)),
    ],
)
def test_each_measure_by_hand(name, area, value):
    assert measure(whole(), name, area=area)["value"] == pytest.approx(value)


def test_link_values_count_both_directions():
    links = whole().measures.filter(measure="link_value", scope="drive")
    assert {
        (a, b): value for a, b, value in links.select("area", "linked_area", "value").rows()
    } == {
        ("road_centre", DASH): 4 / 8,
        ("road_centre", "left"): 2 / 8,
        ("road_centre", MIRROR): 1 / 8,
        (MIRROR, DASH): 1 / 8,
    }


def test_entropy_is_over_fixations_and_not_over_time():
    hop, above = ("saccade", 0.04), (640.0, 150.0)
    study = study_of((AHEAD, 5), hop, (AHEAD, 1), hop, (above, 0.2), hop, (LEFT, 0.2))
    assert measure(study, "stationary_entropy_grid")["value"] == pytest.approx(1.5)
    assert measure(study, "transition_entropy_grid")["value"] == pytest.approx(0.5)


def test_no_transition_is_counted_across_lost_tracking():
    study = study_of((AHEAD, 2), (DASH, 1), (AHEAD, 2), ("lost", 1), (LEFT, 1))
    assert measure(study, "transition_entropy")["value"] == 0
    assert study.measures.filter(measure="link_value")["basis"].to_list() == [2]


def test_a_preset_says_whether_mirrors_are_off_the_road():
    study = study_of(*LOOKS, preset=preset_named("with-mirrors"))
    assert measure(study, "off_road_total")["value"] == pytest.approx(5.5)


@pytest.mark.parametrize(
    ("name", "trial", "duration_s", "off_s", "count"),
    [("radio", None, 9, 4, 2), ("call", None, 7, 2, 2), ("call", 1, 5, 1, 1), ("call", 2, 2, 1, 1)],
)
def test_segments_split_the_measures(name, trial, duration_s, off_s, count):
    names = ("duration", "off_road_total", "off_road_count")
    values = [measure(whole(), each, name=name, trial=trial)["value"] for each in names]
    assert values == pytest.approx([duration_s, off_s, count])


def test_a_segment_outside_the_recording_is_noted():
    study = study_of((AHEAD, 2), segments=[("late", 5.0, 6.0)])
    assert study.segments.is_empty()
    assert "late at 5 s lies outside the recording" in study.findings.drive.notes.lines()[0]


def test_scenario_slices_split_the_measures():
    time_s = pl.Series("time_s", range(250)) / 25
    speed = pl.DataFrame(time_s).with_columns(speed_kmh=0.0, heading_deg=0.0)
    study = study_of((AHEAD, 7), (DASH, 3), telemetry=speed)
    assert measure(study, "off_road_percent", name="stop")["value"] == pytest.approx(30, abs=1)


@pytest.mark.parametrize(
    ("name", "value", "low", "high"),
    [
        ("off_road_total", 2, 2, 4),
        ("off_road_percent", 25, 20, 40),
        ("off_road_count", 2, 1, 2),
        ("off_road_longest", 1, 1, 4),
        ("off_road_mean", 1, 1, 4),
        ("off_road_long_percent", 0, 0, 100),
        ("euro_ncap_long_count", 0, 0, 1),
        ("attend_percent", 0, 0, 21),
    ],
)
def test_an_overlong_blink_is_counted_both_ways(name, value, low, high):
    row = measure(study_of((AHEAD, 3), (DASH, 1), ("blink", 2), (DASH, 1), (AHEAD, 3)), name)
    assert (row["value"], row["low"], row["high"]) == pytest.approx((value, low, high))


def test_without_valid_gaze_there_are_bounds_but_no_values():
    row = measure(study_of(("lost", 4)), "off_road_total")
    assert (row["value"], row["low"], row["high"]) == (None, 0, 4)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("iso", {}, "no preset called iso"),
        ("forward-road", {"nhtsa.totl_s": 3}, "Did you mean nhtsa.total_s"),
        ("forward-road", {"nhtsa.total_s": "long"}, "must be a number from 0"),
        ("forward-road", {"glances.valid_percent": 101}, "from 0 to 100"),
    ],
)
def test_a_wrong_preset_is_refused(name, changes, message):
    with pytest.raises(InputError, match=message):
        preset_named(name, changes)
