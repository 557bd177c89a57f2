import numpy as np
import pytest

from roadgaze.geometry.ego_motion import ego_motion
from roadgaze.models.lite.picture import PICTURE_WH
from roadgaze.simulate import Scenario, simulate

APART_S = 0.16


def pair(start_s, turn="right"):
    scenario = Scenario((384, 216), 1 / APART_S, start_s, 2 * APART_S, turn=turn)
    drive = simulate(scenario).drive
    earlier, later = (frame.grey(PICTURE_WH) for frame in drive.video.frames())
    settings = {
        "apart_s": APART_S,
        "centre": np.array(scenario.road_centre),
        "camera": drive.camera,
    }
    return earlier, later, settings, drive.telemetry["yaw_rate_dps"].mean()


@pytest.mark.parametrize("start_s", [3.0, 11.5], ids=["straight on", "turning right"])
def test_the_yaw_rate_is_the_simulators(start_s):
    earlier, later, settings, true_dps = pair(start_s)
    assert ego_motion(earlier, later, **settings) == (pytest.approx(true_dps, abs=1.5), 1)
    mirrored = (np.ascontiguousarray(grey[:, ::-1]) for grey in (earlier, later))
    assert ego_motion(*mirrored, **settings) == (pytest.approx(-true_dps, abs=1.5), 1)


def test_traffic_crossing_on_one_side_is_not_driving():
    earlier, _, settings, _ = pair(3.0)
    later = earlier.copy()
    later[40:130, 3:103] = earlier[40:130, :100]
    assert ego_motion(earlier, later, **settings) == (0, 0)


def test_a_blank_view_is_unknown():
    earlier, _, settings, _ = pair(3.0)
    assert np.isnan(ego_motion(0 * earlier, 0 * earlier, **settings)).all()
