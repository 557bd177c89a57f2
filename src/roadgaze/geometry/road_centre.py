"""The road centre: where a straight road vanishes in this camera, as fractions of the frame."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from roadgaze.core.arrays import Floats, Pixels

Locate = Callable[[Pixels], Floats]
"""Finds the centre in a frame, or in the mean of many."""

_MEMORY_S = 45.0
_SHORTEST_WAIT_S, _LONGEST_WAIT_S = 0.45, 3.0
_TURNING_DPS = 4.0
_STANDING_WEIGHT = 0.02
_AIM_SPREAD, _AIM_PULL = 0.03, 0.6


class RunningCentre:
    """Locates the centre in a running mean of the frames, in which traffic and bends blur away."""

    def __init__(self, locate: Locate) -> None:
        self._locate = locate
        self._mean: Floats = np.empty(0, np.float32)
        self._weight = 0.0
        self._first_s = self._last_s = self._due_s = -math.inf
        self.centre: Floats = np.full(2, np.nan)

    def add(self, time_s: float, rgb: Pixels, *, yaw_rate_dps: float, moving: float) -> None:
        """Take in a frame. One from a standing or turning vehicle counts for little."""
        if not self._mean.size:
            self._mean, self._first_s = rgb.astype(np.float32), time_s
        weight = 1.0 if moving == 1 else _STANDING_WEIGHT
        if math.isfinite(yaw_rate_dps):
            weight /= 1 + (yaw_rate_dps / _TURNING_DPS) ** 2
        # Only frames that count push older ones out, so a long stop leaves the centre alone.
        self._weight *= math.exp(-min(time_s - self._last_s, 1) * weight / _MEMORY_S)
        self._weight += weight
        self._last_s = time_s
        cv2.accumulateWeighted(rgb, self._mean, weight / self._weight)
        if time_s >= self._due_s:
            self.centre = self._locate(np.rint(self._mean).astype(np.uint8))
            wait_s = (time_s - self._first_s) / 3
            self._due_s = time_s + min(max(wait_s, _SHORTEST_WAIT_S), _LONGEST_WAIT_S)


def aimed_straight(centres: Floats) -> Floats:
    """Pull estimates (..., 2) that lie near the frame's middle column towards it.

    People aim a camera straight ahead about as precisely as a mean frame shows its aim, so both
    count. An estimate far from the middle is left alone.
    """
    aside = centres[..., 0] - 0.5
    pull = _AIM_PULL * aside * np.exp(-0.5 * (aside / _AIM_SPREAD) ** 2)
    return np.stack([centres[..., 0] - pull, centres[..., 1]], axis=-1)
