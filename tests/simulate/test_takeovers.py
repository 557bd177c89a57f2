import numpy as np
import pytest
from polars.testing import assert_frame_equal

import roadgaze as rg
from roadgaze.simulate.takeovers import KINDS, save_takeover, simulate_takeover


@pytest.mark.parametrize(
    ("kind", "hazard", "moves"),
    list(zip(KINDS, ("car", "bicycle", "barrier", "car"), (False, True, False, True), strict=True)),
)
def test_each_kind_has_its_hazard_and_a_driver_who_brakes(kind, hazard, moves):
    drive = simulate_takeover(kind)
    rows = drive.objects.filter(id=drive.segments["hazard"].item())
    assert (rows["class"][0], rows["speed_kmh"].max() > 5) == (hazard, moves)
    assert rows["distance_m"][-1] < rows["distance_m"][0] / 2
    assert drive.telemetry["brake"][:20].max() == 0 < drive.telemetry["brake"].max()
    assert 0.7 < drive.gaze["x_px"].count() / len(drive.gaze) <= 1


def test_a_saved_takeover_opens_as_the_same_drive(tmp_path):
    drive = simulate_takeover("cut_in", 5)
    saved = rg.open_drive(save_takeover(simulate_takeover("cut_in", 5), tmp_path))
    assert_frame_equal(saved.objects, drive.objects)
    assert saved.frame_times_s == pytest.approx(drive.frame_times_s)
    assert (saved.areas, saved.camera.road_centre_px) == (drive.areas, drive.camera.road_centre_px)
    np.testing.assert_allclose(saved.gaze["x_px"].to_numpy(), drive.gaze["x_px"].to_numpy())
