"""`lite`: where an attentive driver would look, from any of video, telemetry and route.

A task network gives a density about the road centre, a scene network gives one from the picture,
and the two are fused. Left-hand traffic is right-hand traffic in a mirror.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from roadgaze.context.odometry import SEEN_MOVING, SEEN_YAW_RATE
from roadgaze.core.arrays import Bools, Floats
from roadgaze.core.attention import log_density_of
from roadgaze.core.camera import Camera
from roadgaze.core.frames import resize
from roadgaze.geometry.road_centre import drawn_to
from roadgaze.models.checkpoint import CARD_NAME, Network, digest_of, name_of, read_card
from roadgaze.models.contract import Model, Setting, Steps, Stream
from roadgaze.models.lite.picture import MEAN_FRAME_WH, PictureReader
from roadgaze.models.lite.sight import Seen, Sight
from roadgaze.models.lite.task import MIRRORING, TaskFeatures

FILES = ("picture.onnx", "task.onnx", "fusion.onnx")
_SETTLING_S = 1.0
"""How long the task part takes to come in. The first frame, like a still, has the scene alone."""


def tangents_per_frame(camera: Camera) -> Floats:
    """The frame's width and height in focal lengths."""
    return np.array([length_px / camera.focal_px for length_px in camera.size_wh])


class Lite(Model):
    """The bundled `lite`, or one that `roadgaze train lite` wrote into `folder`."""

    inputs = frozenset({"video", "telemetry", "route", "mean_frame"})

    def __init__(self, folder: Path) -> None:
        card = read_card(folder)
        self.name, self.trained_on = name_of(folder), card.trained_on
        self.usual_centre = np.array(card.config["usual_centre"])
        self.known_centres = np.array(card.config["known_centres"])
        self.digest = digest_of(*(folder / file for file in (CARD_NAME, *FILES)))
        self.picture = PictureReader(Network(folder / "picture.onnx"))
        self.task, self.fusion = Network(folder / "task.onnx"), Network(folder / "fusion.onnx")

    def start(self, setting: Setting) -> Stream:
        return LiteStream(self, setting)


@dataclass(frozen=True, eq=False)
class Situation:
    """The task network's inputs for some steps, as right-hand traffic.

    `centre` is in fractions of the frame, and `span` is the frame's size in focal lengths.
    Where nothing tells the centre, it is `guessed`.
    """

    features: Floats
    centre: Floats
    guessed: Bools
    span: Floats


class LiteStream(Stream):
    def __init__(self, model: Lite, setting: Setting) -> None:
        super().__init__(setting)
        self._model, self.mirrored = model, setting.camera.traffic_side == "left"
        self._features = TaskFeatures(setting.route)
        self._sight: Sight | None = None
        self._first_s = math.nan
        self._stated_centre = self._centre_from(setting)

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
        if seen is not None:
            readings[SEEN_YAW_RATE] = -seen.yaw_rate_dps if self.mirrored else seen.yaw_rate_dps
            readings[SEEN_MOVING] = seen.moving
            centre = np.where(np.isnan(centre), seen.centre, centre)
        features = self._features.advance(steps.time_s, readings)
        situation = Situation(
            features * MIRRORING if self.mirrored else features,
            np.where(np.isnan(centre), self._model.usual_centre, centre),
            np.isnan(centre[:, 0]),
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
        shares = np.array([fused_share, scene_share, 1 - fused_share - scene_share], np.float32)
        density: Floats = np.einsum("pn,pnrc->nrc", shares, [fused, seen.scene, task])
        return density

    def _centre_from(self, setting: Setting) -> Floats:
        if (stated_px := setting.camera.road_centre_px) is not None:
            x, y = np.divide(stated_px, setting.camera.size_wh)
            return np.array([1 - x if self.mirrored else x, y])
        if setting.mean_frame is None:
            return np.full(2, np.nan)
        rgb = resize(setting.mean_frame, MEAN_FRAME_WH)
        rgb = np.ascontiguousarray(rgb[:, ::-1]) if self.mirrored else rgb
        return drawn_to(self._model.known_centres, self._model.picture.centre(rgb))
