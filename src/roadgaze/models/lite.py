"""`lite`: where an attentive driver would look, from any of video, telemetry and route.

A task network gives a density about the road centre, a scene network gives one from the picture,
and the two are fused. Left-hand traffic is right-hand traffic in a mirror.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from roadgaze.context.odometry import SEEN_MOVING, SEEN_YAW_RATE
from roadgaze.core.arrays import Floats
from roadgaze.core.attention import log_density_of
from roadgaze.core.camera import Camera
from roadgaze.core.frames import resize
from roadgaze.geometry.road_centre import aimed_straight
from roadgaze.models.checkpoint import CARD_NAME, digest_of, name_of, open_network, read_card
from roadgaze.models.contract import Model, Setting, Steps, Stream
from roadgaze.models.lite_sight import PICTURE_WH, PictureNetwork, Seen, Sight
from roadgaze.models.lite_task import MIRRORING, TaskFeatures

NETWORKS = ("picture.onnx", "task.onnx", "fusion.onnx")
_SETTLING_S = 1.0
"""How long the task part takes to come in. The first frame, like a still, has the scene alone."""


def tangents_per_frame(camera: Camera) -> Floats:
    """The frame's width and height in focal lengths."""
    return np.array(camera.size_wh) / camera.focal_px


class Lite(Model):
    """The bundled `lite`, or one that `roadgaze train lite` wrote into `folder`."""

    inputs = frozenset({"video", "telemetry", "route", "mean_frame"})

    def __init__(self, folder: Path, name: str) -> None:
        card = read_card(folder)
        self.name, self.trained_on, self._folder = name, card.trained_on, folder
        self.usual_centre = np.array(card.config["usual_centre"])
        self.digest = digest_of(*(folder / file for file in (CARD_NAME, *NETWORKS)))

    def start(self, setting: Setting) -> Stream:
        return LiteStream(self, setting)

    @cached_property
    def picture(self) -> PictureNetwork:
        return PictureNetwork(self._open("picture.onnx"))

    @cached_property
    def task(self) -> Any:
        return self._open("task.onnx")

    @cached_property
    def fusion(self) -> Any:
        return self._open("fusion.onnx")

    def __getstate__(self) -> dict[str, Any]:
        sessions = ("picture", "task", "fusion")
        return {name: value for name, value in vars(self).items() if name not in sessions}

    def _open(self, file: str) -> Any:
        # These networks are so small that a second thread costs more than it saves.
        return open_network(self._folder / file, threads=1)


@dataclass(frozen=True, eq=False)
class Situation:
    """The task network's inputs for some steps, as right-hand traffic.

    `centre` is in fractions of the frame, and `span` is the frame's size in focal lengths.
    """

    features: Floats
    centre: Floats
    guessed: Floats
    span: Floats

    def inputs(self) -> dict[str, Floats]:
        return {name: values.astype(np.float32) for name, values in vars(self).items()}


class LiteStream(Stream):
    scene_share = 1.0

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
        density = self.task_density(steps, situation)
        if seen is not None:
            density = self._with_scene(density, seen, steps.time_s)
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

    def task_density(self, steps: Steps, situation: Situation) -> Floats:
        """The density (n, rows, columns) before the scene is added."""
        density: Floats = self._model.task.run(None, situation.inputs())[0]
        return density

    def _with_scene(self, task: Floats, seen: Seen, time_s: Floats) -> Floats:
        fused = self._model.fusion.run(None, {"task": task, "scene": seen.scene})[0]
        settled = np.minimum((time_s - self._first_s) / _SETTLING_S, 1)
        fused_share = seen.freshness * settled * self.scene_share
        scene_share = seen.freshness * (1 - settled)
        shares = np.float32([fused_share, scene_share, 1 - fused_share - scene_share])
        density: Floats = np.einsum("pn,pnrc->nrc", shares, [fused, seen.scene, task])
        return density

    def _centre_from(self, setting: Setting) -> Floats:
        if (stated_px := setting.camera.road_centre_px) is not None:
            x, y = np.divide(stated_px, setting.camera.size_wh)
        elif setting.mean_frame is not None:
            mean_frame = resize(setting.mean_frame, PICTURE_WH)
            x, y = aimed_straight(self._model.picture.centre(mean_frame))
        else:
            x = y = math.nan
        return np.array([1 - x if self.mirrored else x, y])


def load_lite(folder: Path) -> Lite:
    """The `lite` in `folder`."""
    return Lite(folder, name_of(folder))
