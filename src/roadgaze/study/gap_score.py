"""The gap score."""

import numpy as np

from roadgaze.core.arrays import Floats
from roadgaze.core.attention import cells_of
from roadgaze.core.camera import Camera
from roadgaze.study.recent_gaze import FrameGaze


class GapScore:
    def __init__(self, camera: Camera) -> None:
        self._camera = camera

    def advance(self, time_s: Floats, log_density: Floats, gaze: FrameGaze) -> Floats:
        rows, columns = log_density.shape[1:]
        row, column = cells_of(
            np.nan_to_num(gaze.x_px),
            np.nan_to_num(gaze.y_px),
            self._camera.size_wh,
            (columns, rows),
        )
        gap = -(log_density[np.arange(len(row)), row, column] + np.log(rows * columns)) / np.log(2)
        return np.where(gaze.on_interior, 6, np.where(np.isfinite(gaze.x_px), gap, np.nan))
