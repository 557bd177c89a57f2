import numpy as np
import pytest

from roadgaze.core.camera import Camera
from roadgaze.geometry.boxes import boxes_px

CENTRE = {"x_px": 500, "y_px": 300}
BOX = {"left_px": 1, "top_px": 2, "right_px": 3, "bottom_px": 4}
ROWS = {
    "its own box": ({**CENTRE, **BOX, "distance_m": 10}, [1, 2, 3, 4]),
    "a car at its distance": ({**CENTRE, "distance_m": 10}, [455, 262.5, 545, 337.5]),
    "2° round a bare centre": (CENTRE, [491.27, 291.27, 508.73, 308.73]),
    "out of view": ({"x_px": np.nan, "y_px": np.nan, "distance_m": 10}, [np.nan] * 4),
}


@pytest.mark.parametrize(("row", "box"), ROWS.values(), ids=ROWS)
def test_boxes(row, box):
    objects = {name: np.array([value]) for name, value in {"time_s": 0, **row}.items()}
    found = boxes_px(objects, Camera(1000, 600, fov_deg=90))
    assert found[0] == pytest.approx(box, abs=0.01, nan_ok=True)
