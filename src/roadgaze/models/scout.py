"""A trained SCOUT as a model: a map for each frame, from the clip that ends in it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np

from roadgaze.core.arrays import Columns, Floats, Ints, Pixels
from roadgaze.core.attention import log_density_of
from roadgaze.core.drive import Drive
from roadgaze.core.errors import InputError, needs_extra
from roadgaze.core.frames import Frame
from roadgaze.models.checkpoint import CARD_NAME, Card, digest_of, open_network, read_card
from roadgaze.models.contract import Model, Setting, Steps, Stream
from roadgaze.models.prior import bundled_prior
from roadgaze.models.scout_architecture import CLIP_FRAMES, Architecture
from roadgaze.models.scout_clip import CLIP_S, REACH_S, clip_frames
from roadgaze.models.scout_task import TaskFeed, drive_task, encode_task

BEGIN_NAME, FINISH_NAME, WEIGHTS_NAME = "begin.onnx", "finish.onnx", "model.safetensors"


class Runner(Protocol):
    """The network in two calls, so that a part of a clip is begun only once."""

    def begin(self, frames: Pixels) -> Any:
        """The tokens of RGB frames (part_frames, size, size, 3)."""

    def finish(self, parts: Sequence[Any], numbers: Floats, labels: Ints) -> Floats:
        """Logits (size, size) from the tokens of a clip's parts and its encoded task."""


class OnnxRunner:
    """The networks in a model's folder, on the CPU and without torch."""

    def __init__(self, folder: Path) -> None:
        self._begin, self._finish = (open_network(folder / n) for n in (BEGIN_NAME, FINISH_NAME))
        self._names = [entry.name for entry in self._finish.get_inputs()]

    def begin(self, frames: Pixels) -> Any:
        return self._begin.run(None, {"frames": frames[None]})[0]

    def finish(self, parts: Sequence[Any], numbers: Floats, labels: Ints) -> Floats:
        given = {"tokens": np.hstack(parts), "numbers": numbers[None], "labels": labels[None]}
        logits: Floats = self._finish.run(None, {name: given[name] for name in self._names})[0][0]
        return logits


class ScoutModel(Model):
    """Densities on the network's own square grid, which spans the whole frame."""

    name = "scout"
    blurred = True

    def __init__(self, runner: Runner, card: Card, digest: str = "") -> None:
        self.runner, self.architecture = runner, Architecture.of(card.config)
        self.digest, self.trained_on = digest, card.trained_on
        self.inputs = frozenset(
            ["video", "context", "telemetry"] if self.architecture.task else ["video"]
        )

    def start(self, setting: Setting) -> Stream:
        return _ScoutStream(setting, self)

    def context(self, drive: Drive) -> Columns:
        return drive_task(drive, self.architecture)

    def setting_of(self, drive: Drive) -> Setting:
        if drive.video is None:
            raise InputError(
                f"SCOUT needs video, and the drive {drive.name} has none. Use lite, which works "
                "from telemetry alone."
            )
        return super().setting_of(drive)


@dataclass(frozen=True, eq=False)
class _Moment:
    """A past step: its newest picture, when that was taken, and its task inputs."""

    time_s: float
    picture: Pixels
    taken_s: float
    task: Mapping[str, Any]


class _ScoutStream(Stream):
    def __init__(self, setting: Setting, model: ScoutModel) -> None:
        super().__init__(setting)
        self._runner, self._architecture = model.runner, model.architecture
        self._size_wh = (model.architecture.size_px,) * 2
        self._feed = TaskFeed(model.architecture, setting.info)
        self._past: list[_Moment] = []
        self._tokens: dict[tuple[float, ...], Any] = {}

    def advance(self, steps: Steps) -> Floats:
        each = zip(steps.time_s.tolist(), steps.frames, self._feed.advance(steps), strict=True)
        return np.stack([self._predict(time_s, frame, task) for time_s, frame, task in each])

    def _predict(self, time_s: float, frame: Frame | None, task: Mapping[str, Any]) -> Floats:
        past = self._past = [moment for moment in self._past if time_s - moment.time_s < REACH_S]
        if frame is not None:  # copied, since a live caller may reuse its buffer
            past.append(_Moment(time_s, frame.rgb(self._size_wh).copy(), time_s, task))
        elif past and time_s - past[-1].taken_s < CLIP_S:
            past.append(_Moment(time_s, past[-1].picture, past[-1].taken_s, task))
        else:
            return self._blind(time_s)
        times_s = np.array([moment.time_s for moment in past])
        clip = [past[index] for index in clip_frames(times_s, np.array([len(past) - 1]))[0]]
        columns = {name: np.array([moment.task[name] for moment in clip], object) for name in task}
        logits = self._runner.finish(self._parts(clip), *encode_task(columns, self._architecture))
        log_map = -np.logaddexp(0, -logits)
        log_map -= log_map.max()
        log_density: Floats = log_map - np.log(np.exp(log_map).sum())
        return log_density

    def _parts(self, clip: list[_Moment]) -> list[Any]:
        length, tokens = self._architecture.part_frames, []
        for part in (clip[start : start + length] for start in range(0, CLIP_FRAMES, length)):
            key = tuple(moment.taken_s for moment in part)
            if key not in self._tokens:
                self._tokens[key] = self._runner.begin(np.stack([m.picture for m in part]))
            tokens.append(self._tokens[key])
        oldest_s = clip[length - 1].taken_s
        self._tokens = {key: kept for key, kept in self._tokens.items() if key[-1] >= oldest_s}
        return tokens

    def _blind(self, time_s: float) -> Floats:
        """The prior, for when the camera has fallen silent."""
        prior = bundled_prior().start(self.setting).step(time_s)
        return log_density_of(np.asarray(cv2.resize(prior.density, self._size_wh), np.float32))


def load_scout(path: Path) -> ScoutModel:
    """A model's folder, which needs no torch, or a file of weights, ours or the authors'."""
    if path.is_dir() or path.name in (CARD_NAME, BEGIN_NAME, FINISH_NAME):
        folder = path if path.is_dir() else path.parent
        card, runner = read_card(folder), OnnxRunner(folder)
        digest = digest_of(folder / CARD_NAME, folder / BEGIN_NAME, folder / FINISH_NAME)
        return ScoutModel(runner, card, digest)
    if path.suffix not in (".safetensors", ".pt", ".pth"):
        raise InputError(
            f"{path} is not a model. Give a trained model's folder, a SCOUT checkpoint "
            "(.safetensors, .pt or .pth) or a rules file (.json)."
        )
    with needs_extra("train", f"Loading {path.name}"):
        seam = import_module("roadgaze.training.scout_export")
    digest = digest_of(path)
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    runner, card = seam.runner_of(path, caches / "roadgaze" / f"scout-{digest}")
    return ScoutModel(runner, card, digest)
