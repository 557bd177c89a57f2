"""What `lite` takes from video: the scene's density, the road centre and the vehicle's motion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from roadgaze.core.arrays import Floats, Pixels
from roadgaze.core.attention import GRID_WH
from roadgaze.core.camera import Camera
from roadgaze.core.frames import Frame
from roadgaze.geometry.ego_motion import ego_motion
from roadgaze.geometry.road_centre import RunningCentre

PICTURE_WH = (256, 160)
LOOK_EVERY_S = 0.115
"""About eight frames a second are looked at, which is more often than the eyes move."""
_SCENE_SMOOTHING_S, _CENTRE_SMOOTHING_S = 0.15, 0.5
_FRESH_S, _EXPIRED_S = 1.1, 2.0
_LONGEST_FLOW_S = 0.35


@dataclass(frozen=True, eq=False)
class Seen:
    """Per step: `scene` is a density on the grid and `freshness` falls from 1 to 0 as it ages.

    `centre` is (n, 2) fractions of the frame. Whatever is unknown is NaN.
    """

    scene: Floats
    freshness: Floats
    centre: Floats
    yaw_rate_dps: Floats
    moving: Floats


class PictureNetwork:
    """Reads a picture of `PICTURE_WH`."""

    def __init__(self, session: Any) -> None:
        self._session = session

    def scene(self, rgb: Pixels) -> Floats:
        density: Floats = self._session.run(["scene"], {"rgb": rgb[None]})[0][0]
        return density

    def centre(self, rgb: Pixels) -> Floats:
        """The mean of the estimates for the picture and for its mirror image."""
        plain, mirrored = self._session.run(["centre"], {"rgb": np.stack([rgb, rgb[:, ::-1]])})[0]
        return np.array([plain[0] + 1 - mirrored[0], plain[1] + mirrored[1]], float) / 2


class Sight:
    """Looks at some of the frames, and eases from one look to the next so that nothing flickers."""

    def __init__(self, network: PictureNetwork, camera: Camera, *, mirrored: bool) -> None:
        self._network, self._camera, self._mirrored = network, camera, mirrored
        self._running = RunningCentre(network.centre)
        self._step_s = self._look_s = -math.inf
        self._grey: Pixels = np.empty(0, np.uint8)
        self._newest: Floats = np.full(GRID_WH[::-1], 1 / math.prod(GRID_WH), np.float32)
        self._scene, self._centre = self._newest, self._running.centre

    def advance(self, time_s: Floats, frames: Sequence[Frame | None]) -> Seen:
        """What is seen at the next steps."""
        rows = [self._step(*step) for step in zip(time_s.tolist(), frames, strict=True)]
        return Seen(*map(np.array, zip(*rows, strict=True)))

    def _step(self, time_s: float, frame: Frame | None) -> tuple[Any, ...]:
        motion = (math.nan, math.nan)
        if frame is not None and time_s - self._look_s >= LOOK_EVERY_S:
            motion = self._look(time_s, frame.rgb(PICTURE_WH))
        step_s, self._step_s = time_s - self._step_s, time_s
        self._scene = _eased(self._scene, self._newest, step_s / _SCENE_SMOOTHING_S)
        self._centre = _eased(self._centre, self._running.centre, step_s / _CENTRE_SMOOTHING_S)
        left = (_EXPIRED_S - (time_s - self._look_s)) / (_EXPIRED_S - _FRESH_S)
        return self._scene, min(max(left, 0.0), 1.0), self._centre, *motion

    def _look(self, time_s: float, rgb: Pixels) -> tuple[float, float]:
        rgb = np.ascontiguousarray(rgb[:, ::-1] if self._mirrored else rgb)
        grey: Any = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        yaw_rate_dps = moving = math.nan
        if (apart_s := time_s - self._look_s) <= _LONGEST_FLOW_S:
            yaw_rate_dps, moving = ego_motion(
                self._grey, grey, apart_s=apart_s, centre=self._centre, camera=self._camera
            )
        self._newest = self._network.scene(rgb)
        self._running.add(time_s, rgb, yaw_rate_dps=yaw_rate_dps, moving=moving)
        if self._look_s == -math.inf:
            self._scene, self._centre = self._newest, self._running.centre
        self._grey, self._look_s = grey, time_s
        return yaw_rate_dps, moving


def _eased(old: Floats, new: Floats, time_constants: float) -> Floats:
    return new + (old - new) * math.exp(-time_constants)
