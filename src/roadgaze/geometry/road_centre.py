"""The road centre: where a straight road vanishes in this camera, as fractions of the frame."""

import math

import cv2
import numpy as np

from roadgaze.core.arrays import Floats, Pixels

_MEMORY_S = 45.0
_TURNING_DPS = 4.0
_STANDING_WEIGHT = 0.02
_AIM_SPREAD, _AIM_PULL = 0.03, 0.6


class RunningMean:
    """The mean of recent frames, in which traffic and bends blur away and the road remains."""

    def __init__(self) -> None:
        self._mean: Floats = np.empty(0, np.float32)
        self._weight, self._last_s = 0.0, -math.inf
        self.driven_s = 0.0
        """How many seconds of driving straight it has taken in."""

    def add(self, time_s: float, rgb: Pixels, *, yaw_rate_dps: float, moving: float) -> None:
        """Take in a frame. One from a standing or turning vehicle counts for little."""
        if not self._mean.size:
            self._mean, self._last_s = rgb.astype(np.float32), time_s
        weight = _STANDING_WEIGHT if moving == 0 else 1.0
        if math.isfinite(yaw_rate_dps):
            weight /= 1 + (yaw_rate_dps / _TURNING_DPS) ** 2
        # Only frames that count push older ones out, so a long stop leaves the mean alone.
        counted_s = min(time_s - self._last_s, 1) * weight
        self._weight = self._weight * math.exp(-counted_s / _MEMORY_S) + weight
        self._last_s, self.driven_s = time_s, self.driven_s + counted_s
        cv2.accumulateWeighted(rgb, self._mean, weight / self._weight)

    def rgb(self) -> Pixels:
        return np.asarray(cv2.convertScaleAbs(self._mean), np.uint8)


def aimed_straight(centres: Floats) -> Floats:
    """Pull estimates (..., 2) that lie near the frame's middle column towards it.

    People aim a camera straight ahead about as precisely as a mean frame shows its aim, so both
    count. An estimate far from the middle is left alone.
    """
    aside = centres[..., 0] - 0.5
    pull = _AIM_PULL * aside * np.exp(-0.5 * (aside / _AIM_SPREAD) ** 2)
    return np.stack([centres[..., 0] - pull, centres[..., 1]], axis=-1)
