"""`lite`: where an attentive driver would look, from any of video, telemetry and route.

A task network gives a density about the road centre, a scene network gives one from the picture,
and the two are fused. Left-hand traffic is right-hand traffic in a mirror.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roadgaze.context.odometry import SEEN_MOVING, SEEN_YAW_RATE
from roadgaze.core.arrays import Floats
from roadgaze.core.attention import log_density_of
from roadgaze.core.camera import Camera
from roadgaze.core.frames import resize
from roadgaze.models.checkpoint import CARD_NAME, Network, digest_of, name_of, read_card
from roadgaze.models.contract import Model, Setting, Steps, Stream
from roadgaze.models.lite_picture import MEAN_FRAME_WH, MOUNTS_NAME, NETWORK_NAME, PictureReader
from roadgaze.models.lite_sight import Seen, Sight
from roadgaze.models.lite_task import MIRRORING, TaskFeatures

FILES = (NETWORK_NAME, MOUNTS_NAME, "task.onnx", "fusion.onnx")
_SETTLING_S = 1.0
"""How long the task part takes to come in. The first frame, like a still, has the scene alone."""


def tangents_per_frame(camera: Camera) -> Floats:
    """The frame's width and height in focal lengths."""
    return np.array(camera.size_wh) / camera.focal_px


class Lite(Model):
    """The bundled `lite`, or one that `roadgaze train lite` wrote into `folder`."""

    inputs = frozenset({"video", "telemetry", "route", "mean_frame"})

    def __init__(self, folder: Path) -> None:
        card = read_card(folder)
        self.name, self.trained_on = name_of(folder), card.trained_on
        self.usual_centre = np.array(card.config["usual_centre"])
        self.digest = digest_of(*(folder / file for file in (CARD_NAME, *FILES)))
        self.picture = PictureReader(folder)
        self.task, self.fusion = Network(folder / "task.onnx"), Network(folder / "fusion.onnx")

    def start(self, setting: Setting) -> Stream:
        return LiteStream(self, setting)


@dataclass(frozen=True, eq=False)
class Situation:
    """The task network's inputs for some steps, as right-hand traffic.

    `centre` is in fractions of the frame, and `span` is the frame's size in focal lengths.
    `doubt` is 1 where the centre is a mere guess, 0 where it is stated or found in pictures, and
    down to -1 where the camera's mount is familiar too.
    """

    features: Floats
    centre: Floats
    doubt: Floats
    span: Floats


class LiteStream(Stream):
    def __init__(self, model: Lite, setting: Setting) -> None:
        super().__init__(setting)
        self._model, self.mirrored = model, setting.camera.traffic_side == "left"
        self._features = TaskFeatures(setting.route)
        self._sight: Sight | None = None
        self._first_s = math.nan
        self._stated_centre, self._familiar = self._centre_from(setting)

    def advance(self, steps: Steps) -> Floats:
        if math.isnan(self._first_s):
            self._first_s = float(steps.time_s[0])
        situation, seen = self.perceive(steps)
        density, heed = self.task_density(steps, situation)
        if seen is not None:
            density = self._with_scene(density, seen, steps.time_s, heed)
        return log_density_of(density[..., ::-1] if self.mirrored else density)

    def perceive(self, steps: Steps) -> tuple[Situation, Seen | None]:
        """Take in the steps' frames and readings."""
        if self._sight is None and any(steps.frames):
            self._sight = Sight(self._model.picture, self.setting.camera, mirrored=self.mirrored)
        seen = self._sight.advance(steps.time_s, steps.frames) if self._sight else None
        readings = dict(steps.telemetry)
        centre = np.tile(self._stated_centre, (len(steps), 1))
        familiar = np.full(len(steps), self._familiar)
        if seen is not None:
            readings[SEEN_YAW_RATE] = -seen.yaw_rate_dps if self.mirrored else seen.yaw_rate_dps
            readings[SEEN_MOVING] = seen.moving
            if np.isnan(self._stated_centre[0]):
                centre, familiar = seen.centre, seen.familiar
        features = self._features.advance(steps.time_s, readings)
        situation = Situation(
            features * MIRRORING if self.mirrored else features,
            np.where(np.isnan(centre), self._model.usual_centre, centre),
            np.where(np.isnan(centre[:, 0]), 1.0, -familiar),
            np.tile(tangents_per_frame(self.setting.camera), (len(steps), 1)),
        )
        return situation, seen

    def task_density(self, steps: Steps, situation: Situation) -> tuple[Floats, Floats]:
        """The density (n, rows, columns) without the scene, and how far to heed the scene, (n,)."""
        return self._model.task(**vars(situation)), np.ones(len(steps))

    def _with_scene(self, task: Floats, seen: Seen, time_s: Floats, heed: Floats) -> Floats:
        fused = self._model.fusion(task=task, scene=seen.scene)
        settled = np.minimum((time_s - self._first_s) / _SETTLING_S, 1)
        fused_share = seen.freshness * settled * heed
        scene_share = seen.freshness * (1 - settled)
        shares = np.float32([fused_share, scene_share, 1 - fused_share - scene_share])
        density: Floats = np.einsum("pn,pnrc->nrc", shares, [fused, seen.scene, task])
        return density

    def _centre_from(self, setting: Setting) -> tuple[Floats, float]:
        if (stated_px := setting.camera.road_centre_px) is not None:
            x, y = np.divide(stated_px, setting.camera.size_wh)
            return np.array([1 - x if self.mirrored else x, y]), 0.0
        if setting.mean_frame is None:
            return np.full(2, np.nan), 0.0
        mean_frame = resize(setting.mean_frame, MEAN_FRAME_WH)
        return self._model.picture.calibrate(
            np.ascontiguousarray(mean_frame[:, ::-1]) if self.mirrored else mean_frame
        )
