import numpy as np
import pytest

from roadgaze.context.odometry import SEEN_MOVING, SEEN_YAW_RATE, Odometry

TIME_S = np.arange(300) / 25
HEADING_DEG = (350 + 6 * TIME_S) % 360
RADIUS_M = 10 / np.radians(6)
X_M, Y_M = -RADIUS_M * np.cos(np.radians(HEADING_DEG)), RADIUS_M * np.sin(np.radians(HEADING_DEG))


def each_second(values):
    return np.where(np.arange(len(values)) % 25 == 0, values, np.nan)


def constant(value):
    return np.full(len(TIME_S), float(value))


@pytest.mark.parametrize(
    "readings",
    [
        pytest.param({"speed_kmh": constant(36), "heading_deg": HEADING_DEG}, id="across north"),
        pytest.param({"speed_kmh": constant(36), "yaw_rate_dps": constant(6)}, id="yaw rate"),
        pytest.param(
            {"speed_kmh": each_second(constant(36)), "heading_deg": each_second(HEADING_DEG)},
            id="once a second",
        ),
        pytest.param({"x_m": each_second(X_M), "y_m": each_second(Y_M)}, id="metres alone"),
        pytest.param(
            {"lat": 60 + Y_M / 111_195, "lon": 10 + X_M / 55_597}, id="latitude and longitude alone"
        ),
    ],
)
def test_a_steady_right_bend_reads_the_same_from_any_source(readings):
    motion = Odometry().advance(TIME_S, readings)
    assert motion.speed_kmh[-25:] == pytest.approx(36, rel=0.01)
    assert motion.yaw_rate_dps[-25:] == pytest.approx(6, rel=0.01)
    assert motion.moving[-25:] == pytest.approx(1)


def test_image_motion_stands_in_only_where_telemetry_is_silent():
    seen = {SEEN_YAW_RATE: constant(-4), SEEN_MOVING: constant(1)}
    assert Odometry().advance(TIME_S, seen).yaw_rate_dps[-1] == pytest.approx(-4)
    both = Odometry().advance(TIME_S, seen | {"heading_deg": HEADING_DEG})
    assert both.yaw_rate_dps[-1] == pytest.approx(6)


def test_a_standing_vehicle_does_not_turn():
    motion = Odometry().advance(TIME_S, {"speed_kmh": constant(0), "heading_deg": HEADING_DEG})
    assert not motion.yaw_rate_dps[-1].any()
    assert not motion.moving[-1].any()


def test_a_reading_expires():
    speed_kmh = np.where(TIME_S <= 2, 50, np.nan)
    latest = Odometry().advance(TIME_S, {"speed_kmh": speed_kmh}).latest_speed_kmh
    assert (latest[TIME_S < 4.5] == 50).all()
    assert np.isnan(latest[TIME_S > 4.55]).all()
