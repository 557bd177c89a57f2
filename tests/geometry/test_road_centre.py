import numpy as np
import pytest

from roadgaze.formats.images import read_image
from roadgaze.geometry.mounts import Mounts, signature_of
from roadgaze.geometry.road_centre import RunningMean, aimed_straight
from tests.clips import texture


def grey(level):
    return np.full((4, 4, 3), level, np.uint8)


def test_a_long_stop_hardly_changes_the_running_mean():
    mean = RunningMean()
    for second in range(120):
        driving = second < 60
        mean.add(second, grey(100 if driving else 200), yaw_rate_dps=0, moving=float(driving))
    assert mean.rgb() == pytest.approx(100, abs=4)
    assert mean.driven_s == pytest.approx(60, abs=1)


def test_only_a_centre_near_the_middle_is_pulled_to_it():
    pulled = aimed_straight(np.array([[0.505, 0.3], [0.7, 0.3]]))
    assert pulled == pytest.approx(np.array([[0.502, 0.3], [0.7, 0.3]]), abs=1e-4)


def test_a_known_mount_shares_its_centre_and_a_strange_one_keeps_its_own(tmp_path):
    known, strange = (texture((256, 160), seed) for seed in (0, 1))
    Mounts.of([known], np.array([[0.5, 0.25]])).save(tmp_path / "mounts.npy")
    mounts, estimate = Mounts.load(tmp_path / "mounts.npy"), np.array([0.6, 0.45])
    centre, familiar = mounts.refine(signature_of(known // 2), estimate)
    assert (*centre, familiar) == pytest.approx((0.55, 0.35, 0.5))
    centre, familiar = mounts.refine(signature_of(strange), estimate)
    assert (*centre, familiar) == pytest.approx((0.6, 0.45, 0))


def test_real_runs_match_by_their_mount_and_not_by_their_weather(data):
    first, same_mount, same_weather = (
        signature_of(read_image(data / "dreyeve" / run / "mean_frame.png"))
        for run in ("25", "34", "03")
    )
    assert first @ same_mount > 0.8
    assert first @ same_weather < 0.5
